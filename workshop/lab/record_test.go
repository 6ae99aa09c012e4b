//go:build browser

package lab_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/lab"
	"example.com/bonuslab/workshop/scenario"
)

func TestARecordingIsTheLabInOneFile(t *testing.T) {
	t.Parallel()
	browse(t) // which may skip, before the long part
	html := Must(lab.Record(t.Context(), Server(t), "v9 </script>", func(int, int) {}))(t)
	Equal(t, "it has at most 2 MB", len(html) <= 2_000_000, true)
	Equal(t, "it names this checkout", strings.Contains(string(html), Must(filepath.Abs("../.."))(t)+"/workshop"), false)
	file := filepath.Join(t.TempDir(), "the lab.html")
	Check(t, os.WriteFile(file, html, 0o600))

	for name, test := range map[string]func(page){
		"the first clicks":        recordedClicks,
		"a prediction and a link": recordedPrediction,
		"every run":               recordedRuns,
		"the explorer":            recordedExplorer,
		"the talk":                recordedTalk,
	} {
		t.Run(name, func(t *testing.T) {
			p := browse(t)
			p.visit("file://" + file)
			test(p)
			p.reads("#notice", "")
			fetched := p.eval(`performance.getEntriesByType("resource")
				.filter((r) => !r.name.startsWith("data:")).length`)
			Equal(t, "what it has fetched", fetched, "0")
		})
	}
}

// opens loads a link anew, as a friend would.
func (p page) opens(fragment string) {
	p.Helper()
	address, _, _ := strings.Cut(p.eval("location.href"), "#")
	p.run(chromedp.Navigate("about:blank"), chromedp.Navigate(address+fragment))
}

func recordedClicks(p page) {
	p.sees("#recorded", "This is a recording of real runs, made with Bonus Lab v9 </script>")
	p.click(action("register"), action("new-id"))
	p.sees("#notice", "in the order of their buttons")
	p.click(action("redeliver"))
	p.balances("100 50")
	p.inView(".decided div", 18)
	p.photograph("recorded")
	p.onAPhone("recorded")
	p.click(event + ".balance")
	p.sees("#details", "effect-already-present")
	p.click(dismiss, "#show-handlers")
	p.sees("#details", "func GrantWelcomeBonus")
	p.click(dismiss, action("reset"))
	p.balances("0 0")
}

func recordedPrediction(p page) {
	p.choose("crash-before-ack")
	p.click(`[name="command"][value="right"]`, `[name="event"][value="right"]`, "#step")
	p.sees(".states", "bonus is down")
	halfway := p.eval("location.hash")
	p.click("#step")
	p.reads(".hint", "not as predicted · why? as predicted · why?")
	p.photograph("recorded-scenario")
	p.opens(halfway)
	p.sees(".states", "bonus is down")
	p.balances("50 50")
	p.click("#steps li:last-child a")
	p.balances("100 50")

	p.opens("#scenario=constructor&step=1")
	p.sees("#notice", "no scenario “constructor”")
	p.opens("#scenario=Ack-First&step=9")
	p.sees("#notice", "has the steps 0 to 2")
	p.click("#play")
	p.balances("0 50")
}

// recordedRuns holds the last step of each scenario to the README's table, which another test holds to the demo.
func recordedRuns(p page) {
	readme := string(Must(os.ReadFile("../../README.md"))(p))
	for _, s := range scenario.All() {
		p.eval(fmt.Sprintf(`location.hash = "scenario=%s&step=%d&lanes=all"`, s.Name, len(s.Steps)))
		p.reads("#lesson", s.Lesson)
		complete := p.eval(`document.querySelectorAll(".lane:has(.outcome span):has(.entries li)").length`)
		Equal(p, s.Name+": lanes with a verdict and a diagram", complete, fmt.Sprint(len(s.Casts())))
		p.inView(".reasons", 18)
		p.inView(".entries .harm", 18)
		marked := p.eval(`[...document.querySelectorAll(".lane:has(.balance[data-mark=wrong])")]
			.every((lane) => lane.querySelector(".harm") && lane.querySelector(".reasons p"))`)
		Equal(p, s.Name+": each wrong lane marks its harm, and says why", marked, "true")
		p.photograph("end-of-" + s.Name)
		if s.Story == nil {
			row := regexp.MustCompile(`(?m)^` + s.Name + ` +\d+ (.*)`).FindStringSubmatch(readme)[1]
			p.balances(strings.Join(regexp.MustCompile(`\d+`).FindAllString(row, -1), " "))
		}
	}
}

func recordedExplorer(p page) {
	p.click("#show-more", "#to-explorer", `#variants a[href*="command-dedup"]`)
	p.showsStory("#explored", "knows a message only by its id", ".guard", ".harm")
	p.photograph("explorer-dedup")
	p.click("#explored .harm summary")
	Contains(p, p.eval("explored.innerText"), "INSERT INTO")
	p.click("#explored tr:last-child a")
	last := p.text("#explored tr:last-child")
	p.opens(p.eval("location.hash"))
	p.reads(`#explored [aria-current="true"]`, last)
	p.photograph("recorded-explorer")
	p.click("#variants a:last-child")
	p.showsStory("#explored", "B's guard waits for that", ".guard")
	p.photograph("explorer-holds")
	p.opens("#game=look-then-insert")
	p.sees("#so-far", "expected balance 50, actual 100")
	p.photograph("recorded-game")
}

// recordedTalk presses one key from the first stop to the last.
func recordedTalk(p page) {
	p.click("#show-more", "#to-talk")
	notes := p.openNotes()
	notes.sees("#stops [aria-current]", "Two services")
	var seen strings.Builder
	for presses := 0; p.text("#talk-place") != "17/17"; presses++ {
		Equal(p, "the talk ends", presses < 60, true)
		before := p.text("body")
		p.press(kb.PageDown)
		p.waits("body", "something new", func(now, _ string) bool { return now != before })
		seen.WriteString(p.eval("document.body.innerText"))
		p.photograph(fmt.Sprintf("talk-%02d", presses))
	}
	notes.sees("#next-key", "this is the end")
	Contains(p, seen.String(), "only a repeat can be made harmless", "func GrantAsTold", "850", "Make the repeat harmless")
}
