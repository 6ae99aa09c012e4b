package lab_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/lab"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
)

func TestMain(m *testing.M) {
	process.Main(scenario.Plugs())
	Main(m)
}

func serve(t *testing.T) string {
	listener, server := Must(lab.Listen("127.0.0.1:0"))(t), Server(t)
	ended := make(chan error)
	go func() { ended <- lab.Serve(t.Context(), server, listener) }()
	t.Cleanup(func() {
		Check(t, <-ended)
		http.DefaultClient.CloseIdleConnections()
	})
	return "http://" + listener.Addr().String()
}

type page struct {
	*testing.T
	ctx context.Context
}

func open(t *testing.T) page {
	var browser string
	for _, name := range []string{os.Getenv("CHROME"), "chromium", "chromium-browser", "google-chrome"} {
		found, _ := exec.LookPath(name)
		browser = cmp.Or(browser, found)
	}
	if browser == "" && os.Getenv("CI") == "" {
		t.Skip("no Chromium on PATH, so the page is not tested; install one, or set CHROME")
	}
	url := serve(t)
	ctx, cancelBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))...)
	ctx, cancelTab := chromedp.NewContext(ctx)
	ctx, cancelWait := context.WithTimeout(ctx, 4*time.Minute)
	t.Cleanup(func() {
		cancelWait()
		cancelTab()
		cancelBrowser()
	})
	p := page{t, ctx}
	p.run(chromedp.EmulateViewport(1280, 720), chromedp.Navigate(url))
	p.balances("0 0")
	return p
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

func (p page) sees(selector, want string) {
	p.Helper()
	Eventually(p, fmt.Sprintf("%s shows %q", selector, want), func() bool {
		return p.eval(`document.body?.dataset.busy`) == "false" && strings.Contains(p.text(selector), want)
	})
}

func (p page) balances(want string) {
	p.Helper()
	Eventually(p, "the balances are "+want, func() bool {
		return p.eval(`document.body?.dataset.busy`) == "false" && p.text(".balance strong") == want
	})
}

func (p page) choose(name, summary string) {
	p.eval(fmt.Sprintf(`(choose.value = %q, choose.dispatchEvent(new Event("change")))`, name))
	p.sees("#summary", summary)
}

// photograph saves a screenshot if SCREENSHOTS names a folder.
func (p page) photograph(name string) {
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		png := Must(chromedp.Run(p.ctx, chromedp.CaptureScreenshot()))(p)
		Check(p, os.WriteFile(filepath.Join(folder, name+".png"), png, 0o644))
	}
}

func TestTwoClicksShowTheDoubleGrantAndAThirdShowsWhy(t *testing.T) {
	p := open(t)
	p.click(action("register"))
	p.run(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter)) // Redeliver
	p.balances("100 50")
	Equal(t, "the marks", p.text(".verdict"), "✗ 50 too many ✓ right")
	p.photograph("lab")

	p.click(`[data-lane="event"] .balance`)
	p.sees("#details", "effect-already-present")
	Contains(t, p.text("#details"), "has 50", "granted", "users_who_received_bonus")
	p.photograph("why")
	p.click("#details button", "#show-handlers")
	p.sees("#details pre", "INSERT INTO users_who_received_bonus")
	Contains(t, p.text("#details pre"), "func GrantAsTold")
	p.photograph("handlers")

	p.run(chromedp.Reload())
	p.balances("100 50")
	p.click("#all-lanes", action("new-id"))
	p.balances("150 100 150 50")
	p.photograph("four")
	p.run(chromedp.EmulateViewport(380, 800))
	Equal(t, "a narrow window scrolls sideways", p.eval(`document.documentElement.scrollWidth > innerWidth`), "false")
	p.photograph("narrow")

	tab, cancel := chromedp.NewContext(p.ctx)
	defer cancel()
	second := page{t, tab}
	second.run(chromedp.Navigate(p.eval("location.href")))
	second.balances("150 50")
}

func TestPeopleBreakTheSystem(t *testing.T) {
	p := open(t)
	p.click(action("lose"), action("register"))
	p.sees(".verdict", "✗ 50 missing ✗ 50 missing")
	p.click(action("resend"))
	p.balances("50 50")

	p.click("#kill")
	p.sees("#notice", "Down: bonus")
	p.photograph("down")
	p.click(`[data-service="bonus"]`)
	p.balances("150 100")

	p.click("#compose")
	p.eval(`own.value = own.value.replace("/registration", "<img src=x>")`)
	p.click("#send")
	p.sees(".parked", `source "<img src=x>" is not one of`)
	Equal(t, "images", p.eval(`document.images.length`), "0")
	p.photograph("parked")

	p.click(`[data-service="registration"]`, action("register"))
	p.sees("#notice", "registration is down; start it first")
	p.eval(`Array.from({length: 8}, (_, i) => document.querySelectorAll("#free button")[i].click())`)
	p.sees("body", "")
	p.click(action("reset"))
	p.balances("0 0")
	Equal(t, "the notice", p.text("#notice"), "")
}

func TestAScenarioAsksForAPredictionAndAStoryPlays(t *testing.T) {
	p := open(t)
	p.choose("crash-before-ack", "before its ack")
	p.click(`[name="command"][value="right"]`, `[name="event"][value="right"]`)
	p.photograph("predict")
	p.click("#step")
	p.sees("#diagrams", "is killed")
	Equal(t, "the result is hidden", p.text("#lesson")+p.text(".verdict"), "balance balance")
	p.click("#step")
	p.balances("100 50")
	Equal(t, "the prediction", p.text(".hint"), "not as you predicted · why? as you predicted · why?")
	p.photograph("reveal")

	p.choose("external-effect", "another system")
	p.click("#play")
	p.sees("#diagrams", "got 2 calls, sent 1 notice")
	p.photograph("story")
}

func TestOtherOriginsHostsAndAddressesAreRefused(t *testing.T) {
	_, err := lab.Listen(":0")
	Refused(t, err, "loopback")
	url := serve(t)
	for _, c := range []struct {
		host, origin string
		status       int
	}{{"", url, 200}, {"", "http://elsewhere.example", 403}, {"", "null", 403}, {"elsewhere.example", "", 403}} {
		request := Must(http.NewRequest(http.MethodPost, url+"/do", strings.NewReader(`{"action":"register"}`)))(t)
		request.Host = cmp.Or(c.host, request.Host)
		request.Header.Set("Origin", c.origin)
		response, err := http.DefaultClient.Do(request)
		Check(t, err)
		Check(t, response.Body.Close())
		Equal(t, c.host+c.origin, response.StatusCode, c.status)
	}
}
