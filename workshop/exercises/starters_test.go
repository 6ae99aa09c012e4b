//go:build starters

// The tests with this tag run the starters as they stand, so they are not part
// of "make test", which a participant's work must not break.
package exercises_test

import "testing"

func TestStartersFailForTheirReasons(t *testing.T) {
	t.Parallel()
	checkEach(t, "exercise", [6]failure{
		{"the consumer crashes", paidTwice, "grants ann 50", "There is no guard"},
		{lastPlace, "expected balance 0, actual 50", "grants ann 50", "does not see B's work"},
		{"registration crashes", unpaid, "commits", "Step 3 commits ann without her event"},
		{"the sender restarts", paidTwice, "grants ann 50", "its key is not that of step 2"},
		{"bob's event comes in version 3", "bob: expected balance 50, actual 0", "parks the message", "[1 2], not 3"},
		{overtakes, "ann: expected balance 20, actual 50", "changes balance from 20 to 50", "an older balance"},
	})
}
