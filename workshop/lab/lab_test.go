//go:build browser

package lab_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/lab"
	"example.com/bonuslab/workshop/scenario"
)

const (
	command = `[data-lane="command"] `
	event   = `[data-lane="event"] `
	dismiss = "#details form button"
)

func TestTwoClicksShowTheDoubleGrantAndAThirdShowsWhy(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	p.click(action("register"))
	p.run(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter)) // Redeliver
	p.balances("100 50")
	p.reads(".outcome", "✗ 1 overpaid ✓ right")
	p.sees(command+".decided", "bonus: +50, balance 50 ✗ the harmbonus: +50, balance 100")
	p.sees(event+".guard.decided", "bonus: +0, balance 50")
	p.sees(command+".reasons", "nothing stops it from paying Ann again")
	p.inView(".decided div", 18)
	Equal(t, "notes that are off their lifeline", p.eval(`[...document.querySelectorAll(".note")].filter((note) => {
		const actor = [...note.closest(".diagram").querySelectorAll(".actors b")]
			.find((b) => note.textContent.includes(b.textContent + ": "));
		const [line, dot] = [actor, note.querySelector("i")]
			.map((node) => node.getBoundingClientRect())
			.map((box) => box.left + box.width / 2);
		return Math.abs(line - dot) > 1;
	}).length`), "0")
	Equal(t, "members@1 is in the first lesson", strings.Contains(p.text(".entries"), "members@1"), false)
	p.photograph("lab")
	p.onAPhone("lab")

	p.click(event + ".balance")
	p.sees("#details", "effect-already-present")
	Contains(t, p.text("#details"), "Ann has 50, which is right", "granted", "users_who_received_bonus")
	p.photograph("why")
	p.click(dismiss, "#show-handlers")
	p.sees("#details pre", "func GrantAsTold")
	p.photograph("handlers")

	p.run(chromedp.Reload())
	p.balances("100 50")
	p.click("#all-lanes", action("new-id"))
	p.balances("150 100 150 50")
	p.sees(event+".decided", "+0, balance 50: the handler finds it done the guardbonus: +0")
	p.inView(".decided div", 18)
	p.photograph("four")
	p.click("#show-handlers")
	for lane, code := range map[string]string{
		"command":       "are off",
		"command-dedup": "are on",
		"event-naive":   "func grantNaively",
		"event":         "ON CONFLICT",
	} {
		p.sees(`[data-code="`+lane+`"]`, code)
	}

	tab, cancel := chromedp.NewContext(p.ctx)
	defer cancel()
	second := page{t, tab}
	second.run(chromedp.Navigate(p.eval("location.origin")))
	second.balances("150 50")
}

func TestALaneIsRightOnlyIfEachUserIs(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	p.click(action("lose"))
	p.sees(".states", "the next message will be lost")
	p.click("#kill")
	p.sees("#notice", "it would never reach that point")
	Equal(t, "what has happened", p.text(".entries li"), "")
	p.click(action("redeliver")) // which registers a user first
	p.sees("#notice", "nothing to deliver again")
	Equal(t, "the faults that are told", p.text(event+".fault"),
		"✗ the harm⚠ registration: a message vanishes on its way to the bus")

	p.click(action("register"), action("redeliver"))
	p.balances("100 50") // 100 is the right sum for two users
	p.reads(command+".outcome span", "✗ 1 overpaid ✗ 1 unpaid: lost")
	p.click(`[data-service="bonus"]`, action("register"))
	p.reads(event+".outcome span", "✗ 1 unpaid: lost 1 on the way")
	p.reads(event+".states li", "bonus is down 1 on the bus")
	p.photograph("down")
	p.click(event + ".balance")
	p.sees("#details h3", "has 0 instead of 50, because the message is lost")
	p.sees("#details", "effect-already-present")
	p.click(dismiss)

	p.sees(`[data-service="bonus"]`, "Start")
	p.click(`[data-service="bonus"]`, action("resend"))
	p.reads(event+".outcome", "✓ right")
	p.click("#kill")
	p.sees(event+".entries", "is killed")
	p.click(`[data-service="bonus"]`)
	p.balances("400 200")

	for range 18 {
		p.click(action("register"))
		p.sees("body", "")
	}
	p.click("#compose")
	p.eval(`own.value = own.value.replace('"schemaversion": 1', '"schemaversion": 3')`)
	p.click("#send")
	p.sees(event+".parked", "Parked user.registered #mine-1: ")
	p.inView(".parked li", 18)
	p.click(event + ".balance")
	p.sees("#details", "contract-update-required")
	Equal(t, "the users explained", p.eval(`document.querySelectorAll("[data-standing]").length`), "23")
	p.click(dismiss, "#compose")
	p.eval(`own.value = own.value.replace("/registration", "<img src=x>")`)
	p.click("#send")
	p.sees(".parked", `source "<img src=x>" is not one of`)
	Equal(t, "images", p.eval(`document.images.length`), "0")
	p.photograph("parked")

	p.click(`[data-service="registration"]`, action("lose"))
	p.sees("#notice", "down; start it first")
}

func TestThePageOutlivesAFailingPollAndAnIdleSpell(t *testing.T) {
	t.Parallel()
	p := browse(t)
	var failing atomic.Bool
	toLab := httputil.NewSingleHostReverseProxy(Must(url.Parse(serve(t, lab.Options{})))(t))
	toLab.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	between := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failing.Load() && r.URL.Path == "/state" {
			panic(http.ErrAbortHandler)
		}
		toLab.ServeHTTP(w, r)
	}))
	t.Cleanup(between.Close)
	p.visit(between.URL)

	failing.Store(true)
	p.sees("#notice", "The figures below may be old. Trying again")
	p.click(action("register"))
	failing.Store(false)
	p.balances("50 50")
	p.reads("#notice", "")

	time.Sleep(15 * time.Second) // longer than any deadline that a connection may still carry
	p.click(action("register"))
	p.balances("100 100")
	p.click(action("reset"))
	p.balances("0 0")
	Equal(t, "the notice", p.text("#notice"), "")
}

func TestAScenarioAsksForAPredictionAndShowsItsLessonWithItsFigures(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	p.choose("crash-before-ack")
	p.click(`[name="command"][value="right"]`, `[name="event"][value="right"]`, "#all-lanes")
	p.sees("#prediction", "event-naive")
	p.run(chromedp.Reload())
	p.sees("#prediction", "event-naive")
	Equal(t, "the choices", p.eval(`document.querySelectorAll("#prediction :checked").length`), "2")
	p.photograph("predict")
	p.click("#all-lanes", "#step")
	p.sees(".entries", "is killed")
	Equal(t, "the result before the end", strings.TrimSpace(p.text("#lesson, .outcome")), "")

	button := `document.elementFromPoint(...window.spot).id`
	p.eval(`window.spot = (({x, y}) => [x + 9, y + 9])(step.getBoundingClientRect())`)
	p.eval(`new MutationObserver(() => {
		window.figures ??= [...document.querySelectorAll(".lane strong")].map((n) => n.textContent);
	}).observe(lesson, {childList: true})`)
	p.click("#step")
	p.sees("#lesson", "two systems")
	Equal(t, "the figures when the lesson came", p.eval(`figures`), "100,50")
	Equal(t, "the button under the pointer", p.eval(button), "step")
	Equal(t, "the prediction", p.text(".hint"), "not as predicted · why? as predicted · why?")
	p.inView(".decided div", 18)
	p.photograph("reveal")
	p.onAPhone("reveal")

}

func TestEachStoryCanBeFollowedOnAProjector(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	for _, story := range []struct{ name, choice, reason, table, code string }{
		{"save-then-publish", "wrong", "commits Ann with no message", "", "func saveWithOutbox"},
		{"external-effect", "yes", "a person had to decide", "ignores it: the same key", "sendNotice("},
		{"controlled-replay", "none", "each repeat has found it", "replayed by an operator", "func GrantWelcomeBonus"},
		{"restore", "no", "found it on the bus", "+50 granted, -50 spent", "func putSpendBack"},
		{"cutover", "missed", "Only Ben was not in the table", "paid twice, before the move", "func grantUnlessHad"},
	} {
		p.choose(story.name)
		p.click(`#prediction [value="`+story.choice+`"]`, "#play")
		p.sees(".lane:first-child .hint", "as predicted")
		Equal(t, story.name+": not as predicted", strings.Contains(p.text(".lane:first-child .hint"), "not"), false)
		p.sees(".reasons", story.reason)
		p.inView(".reasons", 18)
		p.inView(".entries .harm", 18)
		if story.table != "" {
			p.sees(".lane table", story.table)
			p.inView(".latest table, .lane:not(:only-child) .note table", 16)
		}
		p.click("#show-handlers")
		p.sees("#details", story.code)
		p.click(dismiss)
	}
	p.reads(".message", "“this user registered”") // the lane has followed the cutover
	p.onAPhone("story")
}

func TestAnOpenExplanationFollowsItsLane(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	teacher := web.Client{URL: p.eval("location.origin")}
	click := func(action, argument string) {
		Must(web.Post[struct{}](t.Context(), teacher, "/do", map[string]string{"action": action, "argument": argument}))(t)
	}
	p.click(action("register"))
	p.balances("50 50")
	p.click(command + ".balance")
	p.sees("#details h3", "Ann has 50, which is right")
	click("redeliver", "")
	p.sees("#details h3", "Ann has 100 instead of 50")

	click("choose", "crash-before-commit")
	click("play", "")
	p.sees("#details", "its process ended before the commit")
	click("choose", "audit-and-repair")
	click("play", "")
	p.sees("#details h3", "Ben has 100 instead of 50, which is too much Ann has -30")
	p.sees("#details", "spent−80")
	p.photograph("why-spent")
}

func TestTheMenuPlaysWhatWasChosenAndFocusIsKept(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	p.run(chromedp.Focus(chromedp.CSS("#choose")))
	for range 6 {
		p.run(chromedp.KeyEvent(kb.ArrowDown), chromedp.Sleep(700*time.Millisecond)) // a reader's pace
	}
	sixth := scenario.All()[5]
	p.reads("#summary", sixth.Summary)
	Equal(t, "the menu", p.eval(`choose.value + " " + document.activeElement.id`), sixth.Name+" choose")

	p.click(`#scenario [data-action="reset"]`) // which hides itself
	p.reads("#free:not([hidden]) #kill", "Register, and kill")
	Equal(t, "the focus", p.eval(`document.activeElement.id`), "lab")
	Equal(t, "the menu in free play", p.eval(`choose.value`), "")
}

func TestYourOwnMessageIsTheOneThatComesAgain(t *testing.T) {
	t.Parallel()
	p := open(t, lab.Options{})
	p.click("#compose", "#send", action("redeliver"), action("new-id"))
	p.sees(event+".guard.decided", "the handler finds it done the guardbonus: +0, balance 50")
	p.reads(".outcome", "✗ 1 unpaid: parked ✓ right")
	Equal(t, "somebody has registered", strings.Contains(p.text(".entries"), "POST /users"), false)

	p.click(action("reset"), "#compose")
	p.eval(`own.value = own.value.replace('"schemaversion": 1', '"schemaversion": 3')`)
	p.click("#send")
	p.reads(event+".outcome", "✗ 1 unpaid: parked")
	p.sees(event+".harm", "parks the message")
	p.photograph("own-parked")

	p.click(action("reset"), "#compose")
	p.eval(`own.value = "about nobody"`)
	p.click("#send", action("redeliver"))
	p.sees(event+".entries", "forgets the last ack")
	Equal(t, "somebody has registered", strings.Contains(p.text(".entries"), "POST /users"), false)
}
