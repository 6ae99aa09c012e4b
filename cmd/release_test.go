//go:build release

// These tests run today's programs beside those of the last release, which they take from Git's history.
package cmd_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

const lastRelease = "682f410"

func TestTheLastReleaseRunsBesideToday(t *testing.T) {
	released := buildLastRelease(t)
	today := build(t)
	t.Run("side by side", func(t *testing.T) { sideBySide(&shell{T: t}, released, today) })
	t.Run("rolling under load", func(t *testing.T) { rollUnderLoad(&shell{T: t}, released, today) })
}

func buildLastRelease(t *testing.T) (folder string) {
	archive := filepath.Join(t.TempDir(), "release.tar")
	in(t, "..", "git", "archive", "--output", archive, lastRelease)
	checkout := t.TempDir()
	in(t, checkout, "tar", "-xf", archive)

	const toolchain = "GOTOOLCHAIN=go1.26.8" // Go 1.27 cannot compile one of the release's dependencies
	folder = t.TempDir()
	in(t, checkout, "env", "-u", "GOROOT", toolchain, "go", "build", "-o", folder, "./cmd/registration", "./cmd/bonus")
	return folder
}

// in runs a command that must succeed.
func in(t *testing.T, folder, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = folder
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

// sideBySide is a rolling upgrade, stopped half-way. What either program stores must guard in the other.
func sideBySide(s *shell, released, today string) {
	s.connectAs(s.emptyDatabases())
	var registrations, bonuses []running
	for _, s.folder = range []string{released, today} {
		registrations = append(registrations, s.serve("registration", "serve"))
		bonuses = append(bonuses, s.serve("bonus", "serve"))
	}

	spellings := [][2]string{
		{"zoe\u0308@bücher.example", "zo\u00eb@xn--bcher-kva.example"},
		{"chloe\u0308@bücher.example", "CHLO\u00cb@xn--bcher-kva.example"},
	}
	for one, spelling := range spellings {
		other := 1 - one
		form := registrationOf(spelling[0])
		registered := s.ask(registrations[one], form)
		Equal(s, "the status", registered.Status, http.StatusCreated)
		Equal(s, "the other's answer", s.ask(registrations[other], form), registered)
		taken := s.ask(registrations[other], registrationOf(spelling[1]))
		Equal(s, "another spelling", taken.Status, http.StatusConflict)
		s.waitForAllWork(registrations[one], bonuses[one])

		order := spendOf(Must(registered.userID())(s), 20)
		spent := s.ask(bonuses[one], order)
		Equal(s, "the status", spent.Status, http.StatusOK)
		Equal(s, "the other's answer", s.ask(bonuses[other], order), spent)
	}

	for i := range 100 {
		s.register(registrations[i%2])
	}
	s.run(0, "registration resend --all --reason test")
	s.waitForAllWork(registrations[1], bonuses[1])
	s.says(0, "bonus audit --json", `"accounts": 102,`, `"total_balance": 5060,`)
	s.noFalseAlarm()
}
