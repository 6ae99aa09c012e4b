//go:build browser

package lab_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/lab"
)

// move presses a consumer's button, once it can be pressed.
func (p page) move(consumer string, actions ...string) {
	p.Helper()
	for _, action := range actions {
		p.click(`[data-consumer="` + consumer + `"] [data-action="` + action + `"][aria-disabled="false"]`)
		p.sees("body", "")
	}
}

func TestAPlayerWinsALevelAndALinkReplaysTheWin(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	p.click("#show-more", "#to-game", `#levels a[href="#game=look-then-insert"]`)
	p.sees("#brief", "asks the database")
	p.move("A", "deliver", "step", "step")
	p.sees(`[data-consumer="A"] [aria-current="true"]`, "INSERT INTO grants")
	p.move("B", "redeliver", "step", "step", "step")
	Equal(t, "the table before a commit", p.text("#tables td"), "(no rows)")
	p.photograph("game")
	p.move("B", "step")
	p.move("A", "step", "step")
	p.sees("#result", "You win: Ann has 100")
	Equal(t, "the table", p.text("#tables td"), "ann 50 ann 50")
	p.sees("#so-far .found", "runs before B commits")
	p.sees("#so-far .harm", "grants ann 50")
	p.photograph("game-won")
	p.click("#win")
	Eventually(t, "the win is replayed", func() bool { return !strings.Contains(p.text("#result"), "You win") })
	p.sees("#result", "You win: Ann has 100")
	p.click("#give-up")
	p.showsStory("#details", "does not see", ".guard", ".harm")
	p.photograph("game-explorer")
	p.click(dismiss)
	p.onAPhone("game")

	tab, cancel := chromedp.NewContext(p.ctx)
	defer cancel()
	friend := page{t, tab}
	friend.run(chromedp.Navigate(p.eval("win.href")))
	friend.sees("#result", "You win: Ann has 100")
	friend.eval(`location.hash = "game=ack-first&moves=ad-bs"`)
	friend.sees("#game-notice", "cannot be made there")
	friend.move("A", "step", "crash")
	friend.sees("#result", "You win: Ann has 0")

	friend.run(chromedp.EmulateViewport(1280, 720))
	friend.eval(`location.hash = "game=right&moves=ad-as-as-br-bs-bs"`)
	friend.sees(`[data-consumer="B"] .last`, "WAITS for A's transaction")
	friend.sees("#searched", "schedules, and none beats this handler")
	friend.photograph("game-right")
}
