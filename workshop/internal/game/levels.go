package game

import (
	"embed"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/workshop/internal/listing"
)

// Level is a handler to beat.
type Level struct {
	Name   string          `json:"name"`
	Title  string          `json:"title"`
	Brief  string          `json:"brief"`
	Lesson string          `json:"lesson"`
	Code   listing.Listing `json:"code"`

	function  string
	handle    func(consumer, *message.Message)
	usesTable bool // users_who_received_bonus
}

//go:embed handlers.go
var source embed.FS

// Levels returns them in the order of play. All but the last can be won.
func Levels() (levels []Level, err error) {
	levels = []Level{{
		Name: "no-guard", Title: "No guard", function: "noGuard", handle: consumer.noGuard,
		Brief:  "It grants for every delivery.",
		Lesson: "A bus may deliver a message twice, so a handler must check.",
	}, {
		Name: "ack-first", Title: "Ack first", function: "ackFirst", handle: consumer.ackFirst, usesTable: true,
		Brief:  `It has a good guard, and tells the bus "done" at once.`,
		Lesson: "After the ack, nothing makes the bus deliver again. Ack only what is committed.",
	}, {
		Name: "memory", Title: "Memory", function: "memory", handle: consumer.memory,
		Brief:  "Each consumer remembers whom it has paid.",
		Lesson: "Memory is not shared, and a crash wipes it. The guard belongs in the database.",
	}, {
		Name: "look-then-insert", Title: "Look, then insert", function: "lookThenInsert", handle: consumer.lookThenInsert,
		Brief:  "It asks the database before it grants.",
		Lesson: "A look does not see what is not yet committed. Let the write be the check.",
	}, {
		Name: "two-transactions", Title: "Two transactions", function: "twoTransactions", handle: consumer.twoTransactions, usesTable: true,
		Brief:  "It commits the guard, and then the grant.",
		Lesson: "A crash can fall between any two commits. Guard and grant must share one.",
	}, {
		Name: "right", Title: "The right handler", function: "right", handle: consumer.right, usesTable: true,
		Brief:  "The insert is the check, in the grant's transaction.",
		Lesson: "A second insert waits for the first transaction, and then finds its row. A crash undoes both writes, or neither.",
	}}
	for i := 0; i < len(levels) && err == nil; i++ {
		levels[i].Code, err = listing.Func(source, "workshop/internal/game/handlers.go", levels[i].function)
	}
	return levels, err
}
