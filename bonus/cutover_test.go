package bonus_test

import (
	"testing"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

const oldCommands = "grant-command@1"

// granting has the contract for commands that come after a cutover, which only CutoverOptions adds.
func granting(contracts ...string) service.Definition {
	return bonus.CutoverOptions{Options: takingFromSupport(contracts...)}.Service()
}

func TestTheTwoGrantContractsParkOnlyWhatNeitherReads(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(granting(oldCommands))
	user := events.NewID()
	s.Deliver(commands, keyed("early", user, 1, "early"))
	Equal(t, "while nobody reads version 2", s.Parked()[0].Decision, ledger.UpdateRequired)

	s.Start(granting(oldCommands, keyedGrants))
	s.Replay(ledger.Replay{Consumer: keyedGrants, Parked: true})
	s.Deliver(commands, command("1", user, 50), keyed("2", user, 20, "k"))
	Equal(t, oldCommands, s.Decisions(oldCommands, user),
		decisions{ledger.UpdateRequired, ledger.Recorded, ledger.LeftToAnother})
	Equal(t, keyedGrants, s.Decisions(keyedGrants, user),
		decisions{ledger.Recorded, ledger.LeftToAnother, ledger.Recorded})

	s.Start(granting(oldCommands))
	s.Replica().Start(granting(keyedGrants))
	s.Deliver(commands, command("3", user, 50), keyed("4", user, 300, "in two replicas"))
	Equal(t, "the balance", balance(s, user), 371)
	Equal(t, "parked", len(s.Parked()), 0)

	s.Deliver(commands, servicetest.Event(support, "5", commands, 3, `{}`))
	Equal(t, "parked, a version 3", len(s.Parked()), 2)
}
