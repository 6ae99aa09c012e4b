package game

import (
	"fmt"
	"strings"
	"testing"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/internal/story"
)

func TestMain(m *testing.M) { Main(m) }

func start(t *testing.T) *Game {
	t.Parallel()
	g := Must(New(Server(t).AdminURL()))(t)
	t.Cleanup(func() { Check(t, g.Close()) })
	return g
}

func TestEachWinNeedsItsLastMoveAndDoesNotBeatTheRightHandler(t *testing.T) {
	g := start(t)
	for _, win := range []struct {
		level, moves string
		balance      int
		harm, why    string
	}{
		{"no-guard", "ad-as-as-as-as-ar-as-as-as", 100, "grants ann 50", "nothing checks whether ann has been paid"},
		{"ack-first", "ad-as-ac", 0, "acks the message", "comes before anything is committed"},
		{"memory", "ad-as-as-as-ac-ad-as-as-as", 100, "grants ann 50", "the crash at step 4 has emptied that"},
		{"memory", "ad-as-as-as-br-bs-bs-bs", 100, "grants ann 50", "B has a memory of its own"},
		{"look-then-insert", "ad-as-as-br-bs-bs-bs-bs-as-as", 100, "grants ann 50", "runs before B commits at step 6"},
		{"two-transactions", "ad-as-as-as-ac-ad-as-as-as-as", 0, "commits", "commits the guard's row without the grant"},
	} {
		board := Must(g.Play(t.Context(), win.level, win.moves))(t)
		Equal(t, win.level, fmt.Sprint(board.Won, board.Balance), fmt.Sprint(true, win.balance))
		Equal(t, win.level+": the harm", harmIn(board.Story), []string{win.harm})
		Contains(t, board.Why, win.why)
		earlier := Must(g.Play(t.Context(), win.level, win.moves[:len(win.moves)-3]))(t)
		Equal(t, win.level+", one move earlier", earlier.Won || harmIn(earlier.Story) != nil, false)

		report := Must(g.Search(t.Context(), win.level))(t)
		t.Log("\n" + report.String())
		Equal(t, "the explorer on "+win.level, report.Problem, fmt.Sprint("ann: expected balance 50, actual ", win.balance))
		Equal(t, win.level+": the explorer's harm", harmIn(report.Story), []string{win.harm})
	}
	report := Must(g.Search(t.Context(), "right"))(t)
	Equal(t, "the right handler holds in many schedules", report.Passed && report.Schedules > 300, true)
	Contains(t, report.Why, "B's guard waits for that")
}

func harmIn(told story.Story) (texts []string) {
	for _, step := range told.Steps {
		if step.Mark == story.Harm {
			texts = append(texts, step.Text)
		}
	}
	return texts
}

func TestASecondInsertWaitsForTheFirstTransaction(t *testing.T) {
	g := start(t)
	const both = "ad-as-as-br-bs-bs"
	board := Must(g.Play(t.Context(), "right", both))(t)
	Equal(t, "B", board.Last["B"].Result, "WAITS for A's transaction to end")
	Equal(t, "moves", board.Moves, []explore.Move{
		{Consumer: "A", Action: "step"},
		{Consumer: "A", Action: "crash"},
		{Consumer: "B", Action: "crash"},
	})
	Equal(t, "committed rows", fmt.Sprint(board.Tables),
		"[{grants [user_id amount] []} {users_who_received_bonus [user_id] []}]")
	code := g.Levels[5].Code
	Contains(t, strings.Split(code.Text, "\n")[board.Next["A"].Line-code.Line], "INSERT INTO grants")

	for _, ending := range []string{"as-as-as-bs-bs", "ac-bs-bs-bs-ad-as-as-as-as", "bc-as-as-as-bd-bs-bs-bs-bs"} {
		board = Must(g.Play(t.Context(), " Right", strings.ToUpper(both+"-"+ending)))(t)
		Equal(t, "after "+ending, fmt.Sprint(board.Settled, board.Won, board.Tables[0].Rows), "true false [ann, 50]")
	}
}

func TestALinkThatIsNoGameIsRefused(t *testing.T) {
	g := start(t)
	for cause, link := range map[string][2]string{
		`no level "easy"`:                  {"easy", ""},
		`"a" is no move`:                   {"memory", "ad-a"},
		`move 2, "step B", cannot be made`: {"memory", "ad-bs"},
		"the limit of 200":                 {"memory", strings.Repeat("ad-ac-", 101)},
	} {
		_, err := g.Play(t.Context(), link[0], link[1])
		Refused(t, err, cause)
	}
}
