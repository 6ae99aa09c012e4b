//go:build browser

package lab_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/lab"
)

const yours = `[data-lane="yours"] `

// guardedByID survives a redelivery, but not a new id.
const guardedByID = `package main

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/postgres"
)

func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (bool, error) {
	fmt.Println("<b>here</b>")
	seen, err := postgres.One[bool](ctx, tx, "SELECT count(*) > 0 FROM account_events WHERE cause_id = $1", event.ID)
	if err != nil || seen {
		return false, err
	}
	return true, bonus.AddGrant(ctx, tx, event, 50)
}
`

func TestYourLaneRunsTheFileAsItIsSaved(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "mine.go")
	save := func(source string) { Check(t, os.WriteFile(file, []byte(source), 0o600)) }
	save("\uFEFF" + strings.ReplaceAll(strings.Replace(guardedByID, "event, 50", "event, fifty", 1), "\n", "\r\n"))
	p := open(t, lab.Options{Handler: file})
	p.sees(yours+".problem", "mine.go:18:46: undefined: fifty")
	p.click(action("lose"), action("redeliver")) // it registers a user, and then fails
	p.sees("#notice", "nothing to deliver again")
	p.click(action("resend"), action("redeliver"))
	p.reads(command+"strong", "100")
	p.photograph("yours-broken")

	save(guardedByID)
	p.reads(yours+".outcome", "✓ right") // it has repeated every click
	p.sees(yours+".decided", "+50, balance 50 the guardbonus: +0")
	p.sees(yours+".printed", "prints: <b>here</b>")
	p.click(action("new-id"))
	p.balances("150 50 100")
	p.sees(yours+".decided", "+50, balance 100")
	p.inView(".decided div", 18)
	p.photograph("yours")
	p.click("#show-handlers")
	p.sees(`[data-code="yours"]`, "WHERE cause_id = $1")

	p.click(dismiss, "#search")
	p.showsStory("#counterexample", "knows a message only by its id", ".guard", ".harm")
	p.sees("#counterexample .story", "mine.go:14")
	p.photograph("counterexample")
	p.click(dismiss)

	solution := string(Must(os.ReadFile("../exercises/1/solution.go"))(t))
	save(strings.Replace(solution, "ON CONFLICT DO NOTHING", "", 1))
	p.reads(yours+".outcome", "✗ 2 errors") // although the balance is right
	save(solution)
	p.sees(yours+".decided", "+0, balance 50: the handler finds it done the guardbonus: +0")
	p.choose("crash-before-ack")
	p.click("#play")
	p.reads(".outcome", "✗ 1 overpaid ✓ right ✓ right")
	p.sees(yours+".entries", "is killed")
	p.photograph("yours-scenario")
}

func TestYourLaneSaysWhatTheTerminalSays(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "mine.go")
	save := func(body string) {
		source := `package main

			import ("context"; "database/sql"; "log"; "time"; "example.com/bonuslab/bonus")

			var _, _ = log.Fatal, time.Sleep

			func handle(ctx context.Context, tx *sql.Tx, event bonus.Event) (bool, error) {
				` + body + `
				return bonus.GrantWelcomeBonus(ctx, tx, event)
			}`
		Check(t, os.WriteFile(file, []byte(source), 0o600))
	}
	save(`log.Fatal("giving up")`)
	p := open(t, lab.Options{Handler: file})
	p.sees(yours+".problem", "mine.go:8, with exit status 1") // before any click
	p.click(action("register"))

	for body, says := range map[string]string{
		`time.Sleep(time.Hour)`: "Your code hangs at",
		`defer tx.Commit()`:     "Your code ends the transaction at",
	} {
		save(body)
		p.sees(yours+".problem", says)
		p.sees(yours+`.balance[data-mark="wrong"]`, "✗")
		p.photograph("yours-" + strings.Fields(says)[2])
	}

	save(`_, _ = tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS mine ()")`)
	p.reads(yours+".outcome", "✓ right")
	p.click("#search")
	p.run(chromedp.WaitReady(chromedp.CSS("#counterexample .right"))) // a search to the end may outlast sees
	p.sees("#counterexample .right", "None found")
	p.sees("#counterexample .caveat", "Your code creates a table")
	Equal(t, "no schedule was tried", strings.Contains(p.text("#counterexample"), " 0 schedules"), false)
	p.photograph("counterexample-none")
}

func TestYourLaneSaysThatItNeedsACheckout(t *testing.T) {
	Server(t) // while it can still find its supervisor in go.mod
	t.Chdir(t.TempDir())
	p := open(t, lab.Options{})
	p.click("#your-lane")
	p.sees(yours+".build", "not started in a checkout")
	p.photograph("yours-absent")
}
