package chaos

import (
	"testing"
	"time"

	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/stack"
)

func TestALostSpendIsExcusedOnlyIfTheBusNeverHadIt(t *testing.T) {
	p := newPast()
	p.noteGone(stack.Bonus, contents{spends: []spend{
		{Message: "m1", User: "ada", Key: "never-sent"},
		{Message: "m2", User: "ada", Key: "sent"},
	}})
	p.bus.spends["m2"] = announcement{User: "ada", Version: 3}

	promised := p.promisesByUser()["ada"]
	promised.welcome = 50
	promised.spends = map[string]int64{"never-sent": 10, "sent": 10, "in-the-backup": 10}
	var report Report
	report.checkAccount("ada", nil, []storedEvent{{Type: "granted", Amount: 50}}, 50, promised)
	Equal(t, "lost, unrecoverable", []int{report.Lost, report.Unrecoverable.Spends}, []int{2, 1})
}

func TestOnlyASpendThatWasPutBackMayComeBeforeItsGrant(t *testing.T) {
	grant := storedEvent{Type: "granted", Amount: 50}
	spent := storedEvent{Type: "spent", Amount: 20}
	back := storedEvent{Type: "spent", Amount: 20, WasPutBack: true}
	Equal(t, "put back", total([]storedEvent{back, back, grant}).wasOverdrawn, false)
	Equal(t, "accepted", total([]storedEvent{spent, grant}).wasOverdrawn, true)
	Equal(t, "too many put back", total([]storedEvent{grant, spent, back, back}).wasOverdrawn, true)
}

func TestARecoveryWithoutItsLossIsAFalseAlarm(t *testing.T) {
	now := time.Now()
	alarms := func(o recovery) int {
		p := newPast()
		p.losses = []loss{{database: stack.Bonus, began: now.Add(-time.Second), ended: now}}
		p.recoveries["id"] = o
		var report Report
		p.checkAlarms(&report)
		return report.Other
	}
	Equal(t, "its own", alarms(recovery{Kind: "recover", Service: stack.Bonus, At: now}), 0)
	Equal(t, "another's", alarms(recovery{Kind: "recover", Service: stack.Registration, At: now}), 1)
	Equal(t, "of the bus", alarms(recovery{Kind: "republish", Service: stack.Bonus, At: now}), 1)
	Equal(t, "before", alarms(recovery{Kind: "recover", Service: stack.Bonus, At: now.Add(-time.Minute)}), 1)
	Equal(t, "long after", alarms(recovery{Kind: "recover", Service: stack.Bonus, At: now.Add(time.Minute)}), 1)
}

func TestRegistrationMustListExactlyTheUsersThatOnlyOthersKnow(t *testing.T) {
	p := newPast()
	p.noteGone(stack.Registration, contents{users: []string{"listed", "left-out", "never-sent"}})
	p.bus.users = setOf([]string{"listed", "left-out", "kept"})

	var report Report
	p.checkListed(&report, outbox.Status{Lost: 2, LostMessages: []outbox.Lost{{Subject: "listed"}, {Subject: "kept"}}})
	Equal(t, "violations", report.Other, 2)
	Equal(t, "whose", []string{report.Violations[0].User, report.Violations[1].User}, []string{"kept", "left-out"})
}

func TestOnlyShortFaultsComeBetweenABackupAndItsRestore(t *testing.T) {
	blows := schedule(1, 3000, "nats", true)
	pairs := 0
	for i, b := range blows {
		if !b.isBackUp {
			continue
		}
		pairs++
		for _, between := range blows[i+1 : i+1+mostAfterBackUp] {
			Equal(t, faults[between.fault].kind+" is short", faults[between.fault].oneIn, 0)
		}
		Equal(t, "what follows them", blows[i+1+mostAfterBackUp].fault, b.fault)
	}
	Equal(t, "pairs, with none for the bus", pairs, 9)
}
