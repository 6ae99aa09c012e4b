//go:build starters

// These tests run the starters as they stand, so they are not part of
// "make test", which a participant's unfinished work must not break.
package exercises_test

import (
	"fmt"
	"os/exec"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

func TestStarterAndWrongAnswerFailForTheirReasonsAndTheSolutionPasses(t *testing.T) {
	for n, failures := range []struct{ starter, wrong [2]string }{
		{[2]string{"the bus delivers the event twice", "50, actual 100"}, [2]string{"bonus is killed after its commit", "50, actual 100"}},
		{[2]string{"two consumers", "50, actual 100"}, [2]string{"two consumers", "50, actual 100"}},
		{[2]string{"registration is killed straight after", "50, actual 0"}, [2]string{"registration is killed just before", "0, actual 50"}},
		{[2]string{"the sender restarts", "50, actual 100"}, [2]string{"support grants 50 more", "100, actual 50"}},
		{[2]string{"your contract is deployed", "50, actual 0"}, [2]string{"the replay has not granted", "50, actual 100"}},
	} {
		t.Run(fmt.Sprint(n+1), func(t *testing.T) {
			t.Parallel()
			run := func(tags string) (string, bool) {
				output, err := exec.CommandContext(t.Context(), "go", "run", "-tags", tags, fmt.Sprint("./", n+1)).CombinedOutput()
				return string(output), err == nil
			}
			for tags, failure := range map[string][2]string{"exercise": failures.starter, "exercise,wrong": failures.wrong} {
				output, passed := run(tags)
				Contains(t, output, "✗ "+failure[0], "expected balance "+failure[1], "User ", "Deliveries:")
				Equal(t, tags+" passes", passed, false)
			}
			output, passed := run("exercise,solution")
			Contains(t, output, "Passed.")
			Equal(t, "the solution passes", passed, true)
		})
	}
}
