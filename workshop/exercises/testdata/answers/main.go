// Answers holds further answers, right and wrong, in one program, since a link
// takes longer than most checks. $ANSWER chooses one. The tests find a line by the comment at its end.
package main

import (
	"fmt"
	"os"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/workshop/exercises"
)

func init() {
	if os.Getenv("ANSWER") == "chatty and wrong" {
		fmt.Println("printed before main")
	}
}

func main() {
	name := os.Getenv("ANSWER")
	if handle, found := welcomes[name]; found {
		exercises.Idempotent(handle)
		return
	}
	map[string]func(){
		"a repeat takes a place":     func() { exercises.LastPlace(placeFirst) },
		"writes back what it read":   func() { exercises.LastPlace(writeBack) },
		"outbox in a second tx":      func() { exercises.Outbox(twoTransactions) },
		"publishes the data alone":   func() { exercises.Outbox(publishData) },
		"swallows errors":            func() { exercises.Outbox(swallowErrors) },
		"sender remembers its keys":  func() { exercises.SafeCommand(rememberedKey, byKey) },
		"sender panics":              func() { exercises.SafeCommand(panickingSender, byKey) },
		"the sender adds the date":   func() { exercises.SafeCommand(keyWithDate, byKey) },
		"the receiver adds the date": func() { exercises.SafeCommand(wholeKey, byKeyAndDate) },
		"the occasion alone":         func() { exercises.SafeCommand(occasionAlone, byKey) },
		"keeps the old name":         func() { exercises.Upgrade(contract("welcome-bonus@1", handle)) },
		"the service's own handler":  func() { exercises.Upgrade(contract("welcome-bonus@2", bonus.GrantWelcomeBonus)) },
		"the history by message id":  func() { exercises.Upgrade(contract("welcome-bonus@2", unlessThisIDHasPaid)) },
		"any grant counts": func() {
			exercises.Upgrade(contract("welcome-bonus@2", unlessHistory("type = 'granted'")))
		},
		"the history alone": func() {
			exercises.Upgrade(contract("welcome-bonus@2", unlessHistory("cause_type = 'user.registered'")))
		},
		"a contract that panics":     func() { exercises.Upgrade(contract("welcome-bonus@2", handle)) },
		"waits for the next version": func() { exercises.NewestWins(waitForNext) },
		"compares, and then writes":  func() { exercises.NewestWins(compareThenWrite) },
		"counts versions itself":     func() { exercises.NewestWins(countVersions) },
	}[name]()
}
