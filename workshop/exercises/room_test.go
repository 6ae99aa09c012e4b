package exercises_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

// The room here only notes what it is sent, so that the test can show every byte that leaves the laptop.
func TestMakeExerciseSendsTheOutcomeAndNothingElse(t *testing.T) {
	t.Parallel()
	sent := make(chan string, 8)
	room := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- r.URL.String() + " " + string(body)
		_, _ = io.WriteString(w, `{"nickname":"Ada (2)"}`)
	}))
	defer room.Close()
	inRoom := []string{"ROOM=" + strings.TrimPrefix(room.URL, "http://") + "/bcdfgh", `NICK=Ada's "x"`}

	// The answer goes to the compiler as an overlay, so the checkout stays as it is.
	exercise := func(answer string, variables ...string) (string, error) {
		folder := t.TempDir()
		mine := filepath.Join(folder, "mine.go")
		Check(t, os.WriteFile(mine, []byte(answer), 0o600))
		overlay := filepath.Join(folder, "overlay.json")
		replace := fmt.Appendf(nil, `{"Replace": {%q: %q}}`, Must(filepath.Abs("6/exercise.go"))(t), mine)
		Check(t, os.WriteFile(overlay, replace, 0o600))

		cmd := command(t, "make", append([]string{"-C", "../..", "exercise", "N=6"}, variables...)...)
		cmd.Env = append(cmd.Env, "ROOM=", "GOFLAGS=-buildvcs=false -overlay="+overlay)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	_, wrong, _ := strings.Cut(string(Must(os.ReadFile("6/wrong.go"))(t)), "\n") // without its build tags
	_, solution, _ := strings.Cut(string(Must(os.ReadFile("6/solution.go"))(t)), "\n")

	for _, c := range []struct{ answer, prints, outcome string }{{
		answer:  wrong,
		prints:  "expected balance 20, actual 50",
		outcome: `"passed":false,"mistake":"a balance is too high","check":"one event overtakes another"`,
	}, {
		answer:  wrong + "var _ = secret",
		prints:  "undefined: secret",
		outcome: `"passed":false,"mistake":"the code does not compile","check":""`,
	}, {
		answer:  solution,
		prints:  "Passed.",
		outcome: `"passed":true,"mistake":"","check":""`,
	}} {
		output, err := exercise(c.answer, inRoom...)
		Contains(t, output, c.prints, "The teacher sees: Ada (2), exercise 6")
		Equal(t, "make succeeds", err == nil, c.answer == solution)
		Equal(t, "what was sent", <-sent,
			`/room/report {"code":"BCDFGH","nickname":"Ada's \"x\"","exercise":6,`+c.outcome+`}`)
	}

	output, _ := exercise(wrong, inRoom[1])
	Contains(t, output, "Not yet.")
	output, _ = exercise(wrong, "ROOM=BCDFGH")
	Contains(t, output, "its address and then its join code")
	Equal(t, "reports without a room", len(sent), 0)

	room.Close()
	output, err := exercise(wrong, inRoom...)
	Refused(t, err, "exit status")
	Contains(t, output, "Not yet.", "the teacher has not been told: no room answers")
}
