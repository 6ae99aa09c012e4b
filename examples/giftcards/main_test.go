package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/bonuslab/examples/giftcards/giftcards"
	"example.com/bonuslab/internal/testbuild"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/servicetest"
)

func TestMain(m *testing.M) { Main(m) }

func TestTheProgramAuditsAndRepairsItsCards(t *testing.T) {
	program := filepath.Join(testbuild.Programs(t, "."), "giftcards")
	s := servicetest.New(t).Start(giftcards.Service)
	run := func(status int, args ...string) string {
		t.Helper()
		command := exec.Command(program, append(args, "--url", s.URL, "--admin-token", s.Token)...)
		output, _ := command.CombinedOutput()
		Equal(t, string(output), command.ProcessState.ExitCode(), status)
		return string(output)
	}
	user := events.NewID()
	s.Deliver(events.UserRegisteredType, servicetest.NewEvent(events.RegistrationSource, events.UserRegisteredType, 2,
		events.UserRegistered{UserID: user}))
	run(0, "audit")

	Exec(t, s.DB, `UPDATE cards SET expires_at = now()`)
	Contains(t, run(1, "audit"), user, "cards.expires_at is not what its events give")
	Contains(t, run(2, "audit", "--repair"), "needs --reason")
	Contains(t, run(0, "audit", "--repair", "--reason", "edited by hand", "--json"), `"corrected": 1`)
	run(0, "audit")
	Contains(t, run(0, "operations"), "edited by hand")
}
