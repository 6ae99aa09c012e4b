package game

import (
	"fmt"
	"strings"
	"testing"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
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
	}{
		{"no-guard", "ad-as-as-as-as-ar-as-as-as", 100},
		{"ack-first", "ad-as-ac", 0},
		{"memory", "ad-as-as-as-ac-ad-as-as-as", 100},
		{"look-then-insert", "ad-as-as-br-bs-bs-bs-bs-as-as", 100},
		{"two-transactions", "ad-as-as-as-ac-ad-as-as-as-as", 0},
	} {
		board := Must(g.Play(t.Context(), win.level, win.moves))(t)
		Equal(t, win.level, fmt.Sprint(board.Won, board.Balance), fmt.Sprint(true, win.balance))
		earlier := Must(g.Play(t.Context(), win.level, win.moves[:len(win.moves)-3]))(t)
		Equal(t, win.level+", one move earlier", earlier.Won, false)

		result := Must(g.Search(t.Context(), win.level))(t)
		Equal(t, "the explorer on "+win.level,
			fmt.Sprint(result.Verdict, " ", result.Found), fmt.Sprint("failed ", win.balance))
	}
	result := Must(g.Search(t.Context(), "right"))(t)
	Equal(t, "the right handler holds in many schedules: "+result.String(), result.Holds && result.Schedules > 300, true)
}

func TestASecondInsertWaitsForTheFirstTransaction(t *testing.T) {
	g := start(t)
	const both = "ad-as-as-br-bs-bs"
	board := Must(g.Play(t.Context(), "right", both))(t)
	Equal(t, "B waits for", board.Next["B"].WaitsFor, "A")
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
