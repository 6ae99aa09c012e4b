//go:build browser

package lab_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/lab"
	"example.com/bonuslab/workshop/scenario"
)

type page struct {
	*testing.T
	ctx context.Context
}

// open shows a new lab in a browser, at a projector's size.
func open(t *testing.T, options lab.Options) page {
	p := browse(t)
	p.visit(serve(t, options))
	return p
}

func browse(t *testing.T) page {
	var browser string
	for _, name := range []string{os.Getenv("CHROME"), "chromium", "chromium-browser", "google-chrome"} {
		found, _ := exec.LookPath(name)
		browser = cmp.Or(browser, found)
	}
	if browser == "" && os.Getenv("CI") == "" {
		t.Skip("no Chromium on PATH, so the page is not tested; install one, or set CHROME")
	}

	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.WSURLReadTimeout(time.Minute),
	)
	ctx, cancelBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancelTab := chromedp.NewContext(ctx)
	ctx, cancelWait := context.WithTimeout(ctx, 6*time.Minute)
	t.Cleanup(func() {
		cancelWait()
		cancelTab()
		cancelBrowser()
	})
	p := page{t, ctx}
	p.run(chromedp.EmulateViewport(1280, 720))
	return p
}

func (p page) visit(url string) {
	p.Helper()
	p.run(chromedp.Navigate(url))
	p.sees(".lane h2", "command event")
}

func (p page) run(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	Check(p, chromedp.Do(p.ctx, actions...))
}

func (p page) click(selectors ...string) {
	p.Helper()
	for _, selector := range selectors {
		p.run(chromedp.Click(chromedp.CSS(selector)))
	}
}

func action(name string) string { return `#free [data-action="` + name + `"]` }

func (p page) eval(expression string) string {
	p.Helper()
	return Must(chromedp.Run(p.ctx, chromedp.Evaluate[string](`String(`+expression+`)`)))(p)
}

func (p page) text(selector string) string {
	return p.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(n => n.textContent).join(" ")`, selector))
}

// waits until the lab has taken every click, and the text of some elements passes a check.
func (p page) waits(selector, want string, check func(got, want string) bool) {
	p.Helper()
	var got string
	defer func() {
		if p.Failed() {
			p.Logf("%s last showed %q", selector, got)
			p.photograph("failed-" + filepath.Base(p.Name()))
		}
	}()
	Eventually(p, fmt.Sprintf("%s shows %q", selector, want), func() bool {
		idle := p.eval(`document.body?.dataset.busy !== "true" && document.querySelector("#game")?.ariaBusy !== "true"`)
		got = p.text(selector)
		return idle == "true" && check(got, want)
	})
}

func (p page) sees(selector, part string) {
	p.Helper()
	p.waits(selector, part, strings.Contains)
}

func (p page) reads(selector, all string) {
	p.Helper()
	p.waits(selector, all, func(got, want string) bool { return got == want })
}

func (p page) balances(want string) {
	p.Helper()
	p.reads(".lane .balance strong", want)
}

func (p page) choose(name string) {
	p.Helper()
	p.eval(fmt.Sprintf(`(choose.value = %q, choose.dispatchEvent(new Event("change")))`, name))
	p.reads("#summary", Must(scenario.Find(name))(p).Summary)
}

// inView checks that each lane's last match, if it has one, is on the screen, whole, and at least so many pixels high.
func (p page) inView(selector string, pixels int) {
	p.Helper()
	hiding := p.eval(fmt.Sprintf(`[...document.querySelectorAll(".lane")].filter((lane) => {
		const row = [...lane.querySelectorAll(%q)].findLast((node) => node.checkVisibility());
		if (!row) return false;
		const [box, frame] = [row, row.closest(".entries") ?? lane].map((node) => node.getBoundingClientRect());
		return box.top < frame.top - 1 || box.bottom > Math.min(frame.bottom + 1, innerHeight) ||
			box.left < frame.left - 1 || box.right > frame.right + 1 ||
			parseFloat(getComputedStyle(row).fontSize) < %d;
	}).map((lane) => lane.dataset.lane)`, selector, pixels))
	if hiding != "" {
		p.photograph("failed-" + filepath.Base(p.Name()))
	}
	Equal(p, "the lanes that hide "+selector, hiding, "")
}

// showsStory checks that a story's reason, its guard and its harm are on the screen, without any SQL.
func (p page) showsStory(within, why string, marks ...string) {
	p.Helper()
	p.sees(within+" .found", why)
	for _, mark := range append(marks, ".found") {
		shown := p.eval(fmt.Sprintf(`((nodes) => nodes.length > 0 && nodes.every((node) => {
			const box = node.getBoundingClientRect();
			return box.top >= 0 && box.bottom <= innerHeight;
		}))([...document.querySelectorAll(%q)])`, within+" "+mark))
		Equal(p, mark+" is on the screen in "+within, shown, "true")
	}
	visible := p.eval(fmt.Sprintf(`document.querySelector(%q).innerText`, within+" .story"))
	Equal(p, "SQL is shown", strings.Contains(visible, "INSERT") || strings.Contains(visible, "SELECT"), false)
	numbers := strings.Fields(p.text(within + " [data-row] td:first-child"))
	Equal(p, "the last step's number", numbers[len(numbers)-1], fmt.Sprint(len(numbers)))
}

// onAPhone checks that the page fits a narrow screen, and that its diagrams stay readable there.
func (p page) onAPhone(name string) {
	p.Helper()
	p.run(chromedp.EmulateViewport(380, 800))
	Equal(p, "a phone scrolls sideways", p.eval(`document.documentElement.scrollWidth > innerWidth`), "false")
	small := p.eval(`[...document.querySelectorAll(".entries p, .entries div")]
		.some((n) => parseFloat(getComputedStyle(n).fontSize) < 16)`)
	Equal(p, "small text", small, "false")
	p.photograph(name + "-phone")
	p.run(chromedp.EmulateViewport(1280, 720))
}

// photograph saves a screenshot if SCREENSHOTS names a folder.
func (p page) photograph(name string) {
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		time.Sleep(400 * time.Millisecond) // new rows fade in
		png := Must(chromedp.Run(p.ctx, chromedp.CaptureScreenshot()))(p)
		Check(p, os.WriteFile(filepath.Join(folder, name+".png"), png, 0o644))
	}
}
