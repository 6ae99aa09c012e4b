//go:build browser

package lab_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/lab"
)

// openRoom shows a lab with a room on a projector, and returns the link that the projector offers.
func openRoom(t *testing.T) (projector page, link room.Link) {
	p := open(t, lab.Options{Room: Must(net.Listen("tcp", "127.0.0.1:0"))(t)})
	p.click("#to-room")
	p.sees("#room", "0 phones have joined")
	typed := p.text("#room .address") + "/" + strings.ReplaceAll(p.text("#room .code"), " ", "")
	return p, Must(room.ParseLink(typed))(t)
}

// phone is a browser of its own, with a small screen.
func phone(t *testing.T, address string) page {
	p := browse(t)
	p.run(chromedp.EmulateViewport(360, 640), chromedp.Navigate(address))
	return p
}

func (p page) answers(part, choice string) {
	p.Helper()
	p.click(fmt.Sprintf(`button[data-part=%q][data-choice=%q]`, part, choice))
}

func (p page) fitsItsScreen(name string) {
	p.Helper()
	p.photograph(name)
	Equal(p, name+" scrolls sideways", p.eval(`document.documentElement.scrollWidth > innerWidth`), "false")
}

// flakyNetwork leads to an address, and drops every connection while it is down.
func flakyNetwork(t *testing.T, to string) (address string, setDown func(bool)) {
	var down atomic.Bool
	onward := httputil.NewSingleHostReverseProxy(Must(url.Parse(to))(t))
	onward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	between := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		onward.ServeHTTP(w, r)
	}))
	t.Cleanup(between.Close)
	return between.URL, func(now bool) {
		down.Store(now)
		if now {
			between.CloseClientConnections()
		}
	}
}

func TestARoomPredictsAnswersAndAttacks(t *testing.T) {
	t.Parallel()
	p, link := openRoom(t)
	wifi, setDown := flakyNetwork(t, "http://"+link.Host)
	ann := phone(t, wifi+"/"+link.Code)
	bob := browse(t)
	ann.sees("#screen", "You are in")
	bob.run(chromedp.Navigate("http://" + link.Host))
	bob.run(chromedp.SendKeys(chromedp.CSS("#code"), "AAAAAA\r"))
	bob.sees("#trouble", "not this room's join code")
	bob.eval(`code.value = ""`)
	bob.run(chromedp.SendKeys(chromedp.CSS("#code"), " "+strings.ToLower(link.Code[:3]+"-"+link.Code[3:])+"\r"))
	bob.sees("#screen", "You are in")
	bob.reads("#trouble", "")
	p.sees("#room", "2 phones have joined")
	p.photograph("room")
	Equal(t, "the invitation needs scrolling", p.eval(`document.documentElement.scrollHeight > innerHeight`), "false")

	// A prediction. Ann reloads, and then loses her network.
	p.click("#leave-room")
	p.choose("crash-before-ack")
	p.click("#all-lanes")
	ann.sees("#screen", "event-naive")
	p.click("#all-lanes")
	ann.reads("h3", "command no guard event guard: user id")
	ann.answers("command", "right")
	ann.sees("#status", "1 more to go")
	ann.run(chromedp.Reload())
	ann.reads(`[aria-pressed="true"]`, "ends right")
	setDown(true)
	ann.sees("#offline", "does not answer")
	ann.answers("event", "right")
	ann.sees("#status", "Sending")
	setDown(false)
	ann.sees("#status", "Counted")
	ann.fitsItsScreen("phone-predicts")
	bob.answers("command", "right")
	bob.answers("command", "wrong")
	bob.answers("event", "right")
	p.sees("#scenario .voting", "2 of 2 have voted")
	p.reads(".votes .bar", "")
	p.photograph("room-predicts")

	setDown(true) // she sleeps through the close and the run
	p.click("#scenario .voting button")
	p.reads(".votes .bar", "ends right1 ends wrong1 ends right2 ends wrong0")
	bob.sees("#status", "The vote is closed")
	p.balances("0 0")
	p.click("#play")
	p.reads(`.votes [data-true="true"]`, "ends wrong1 ends right2")
	p.inView(".decided div", 18)
	p.photograph("room-result")
	bob.reads(".found", "It ended wrong, with 100.\n✓ As you said. It ended right, with 50.\n✓ As you said.")
	setDown(false)
	ann.sees(".found", "It ended wrong, with 100.\n✗ Not as you said.")
	ann.reads("#offline", "")
	ann.fitsItsScreen("phone-result")

	// A question.
	p.click("#show-more", "#to-questions")
	ann.answers("answer", "A")
	bob.answers("answer", "B")
	ann.fitsItsScreen("phone-question")
	p.sees("#question .voting", "2 of 2 have voted")
	for _, leave := range []func(){ // the teacher leaves in the middle of the vote, and comes back
		func() { p.click("#to-lab") },
		func() { p.eval("history.back()") },
		func() { p.click("#to-room") },
		func() { p.click("#show-more", "#to-game") },
	} {
		leave()
		ann.waits("#screen", "Why not ack first", func(shown, title string) bool { return !strings.Contains(shown, title) })
		p.click("#show-more", "#to-questions")
		p.sees("#question .voting", "2 of 2 have voted")
		ann.sees("#status", "Counted")
	}
	p.click("#question .voting button")
	p.reads("#choices .bar > b", "1 1 0")
	Equal(t, "the answer, before it is shown", ann.text("#lesson")+p.text("#answer"), "")
	p.click("#show-answer")
	ann.sees(".found", "The answer is B.\n✗")
	p.sees(`#choices [data-true="true"]`, "loses the grant")
	p.photograph("room-question")

	// Two attacks.
	p.click("#show-more", "#to-attack")
	for _, round := range []struct{ fault, score string }{
		{"redelivery", "0 of 1 1 of 1 0 of 1 1 of 1"},
		{"resent-with-new-id", "0 of 2 1 of 2 0 of 2 2 of 2"},
	} {
		ann.answers("fault", round.fault)
		bob.answers("fault", round.fault)
		ann.fitsItsScreen("phone-attacks")
		p.sees("#attack .voting", "2 of 2 have voted")
		p.click("#attack .voting button", "#faults button.primary")
		p.reads(".scoreboard b", round.score)
		ann.reads(".scoreboard b", round.score)
		p.inView(".decided div", 18)
		p.photograph("room-attacks")
		ann.fitsItsScreen("phone-score")
		p.click("#attack .voting button")
	}
	p.run(chromedp.Reload())
	p.reads(".scoreboard th", "command command-dedup event-naive event")
	p.click("#reset-score")
	p.reads(".scoreboard", "")
	p.reads("#phones", "2")
}

func TestPhonesShowWhatTheProjectorShows(t *testing.T) {
	t.Parallel()
	p, link := openRoom(t)
	ann := phone(t, link.String()+"X") // a letter too many
	ann.sees("#trouble", "not this room's join code")
	ann.run(chromedp.SendKeys(chromedp.CSS("#code"), link.Code+"\r"))
	ann.sees("#screen", "You are in")

	// A question in the middle of a prediction, and the room's address in the middle of that.
	p.click("#leave-room")
	p.choose("restore")
	ann.sees("#screen", "Can she spend them a second time?")
	ann.answers("event", "yes")
	p.click("#show-more", "#to-questions")
	ann.answers("answer", "C")
	p.click("#to-room")
	ann.sees("#screen", "You are in")
	p.click("#leave-room")
	ann.sees(`[aria-pressed="true"]`, "It is safe, only slower")
	p.click("#to-lab")
	ann.reads(`[aria-pressed="true"]`, "yes")
	p.click("#play")
	ann.sees(".found", "put it back before her request.\n✗ Not as you said")
	ann.fitsItsScreen("phone-story")

	// A second window.
	tab, cancel := chromedp.NewContext(p.ctx)
	defer cancel()
	laptop := page{t, tab}
	laptop.run(chromedp.Navigate(p.eval("location.origin") + "/#progress"))
	laptop.sees("#reports", "Nobody has reported")
	Contains(t, ann.text("#screen"), "restored from a backup")
	laptop.eval(`location.hash = "question=3"`)
	ann.sees("#screen", "Does an outbox")
	p.sees("#elsewhere:not([hidden])", "follow another window")
	p.eval(`lead.click()`) // a tab in the background takes no mouse
	ann.sees("#screen", "restored from a backup")
	laptop.eval(`location.hash = "question=4"`)
	ann.sees("#screen", "Why does event-naive fail?")
	laptop.run(chromedp.Navigate("about:blank"))
	ann.sees("#screen", "restored from a backup")
	cancel()

	// The talk after an attack.
	p.click("#show-more", "#to-attack")
	ann.sees("#screen", "Which fault")
	p.click("#show-more", "#to-talk")
	ann.sees("#screen", "You are in")
	p.press(kb.PageDown)
	p.balances("50 50")
	Contains(t, ann.text("#screen"), "You are in")
}

func TestPagesThatStayOpenFollowALabThatIsStartedAgain(t *testing.T) {
	t.Parallel()
	p := browse(t)
	labAddress, roomAddress := "127.0.0.1:0", "127.0.0.1:0"
	listen := func(address string) (listener net.Listener) {
		// A process that is being started holds our sockets for a moment.
		Eventually(t, address+" is free", func() bool {
			listener, _ = net.Listen("tcp", address)
			return listener != nil
		})
		return listener
	}
	start := func() (stop func()) {
		listener := listen(labAddress)
		labAddress = listener.Addr().String()
		forRoom := listen(roomAddress)
		roomAddress = forRoom.Addr().String()

		ctx, cancel := context.WithCancel(t.Context())
		server := Server(t)
		ended := make(chan error)
		go func() { ended <- lab.Options{Room: forRoom}.Serve(ctx, server, listener) }()
		return sync.OnceFunc(func() {
			cancel()
			Check(t, <-ended)
		})
	}
	stop := start()
	defer stop()
	p.run(chromedp.Navigate("http://" + labAddress + "/#talk=1&slide"))
	p.sees("#slide", "0 phones")
	oldCode := p.text("#slide .code")
	ann := phone(t, "http://"+roomAddress+"/"+oldCode)
	ann.sees("#screen", "You are in")
	ann.run(chromedp.Reload())
	ann.sees("#screen", "You are in")

	stop()
	defer start()()
	ann.sees("#trouble", "has a new code")
	ann.reads("#screen", "")
	p.waits("#slide .code", oldCode, func(shown, old string) bool { return shown != old })
	ann.run(chromedp.SendKeys(chromedp.CSS("#code"), p.text("#slide .code")+"\r"))
	p.sees("#slide", "1 phone has joined")
	p.eval(`location.hash = "question=3"`)
	ann.sees("#screen", "Does an outbox")
}

func TestTheTeacherSeesWhoIsStuckAndNicknamesStayText(t *testing.T) {
	t.Parallel()
	p, link := openRoom(t)
	tooHigh := room.Outcome{
		Exercise: 1,
		Mistake:  "a balance is too high",
		Check:    "two consumers handle one user at the same time",
	}
	for _, r := range []room.Report{
		{Nickname: "<img src=x>", Outcome: tooHigh},
		{Nickname: "Ada", Outcome: tooHigh},
		{Nickname: " ada ", Outcome: tooHigh},
		{Nickname: "Grace", Outcome: tooHigh},
		{Nickname: "Grace", Outcome: room.Outcome{Exercise: 1, Passed: true}},
		{Nickname: "Grace", Outcome: room.Outcome{Exercise: 2, Mistake: "<b>bold</b>"}},
	} {
		Must(link.Send(t.Context(), r.Nickname, r.Outcome))(t)
	}
	p.click("#show-more", "#to-progress")
	p.reads("#reports figcaption", "Exercise 1: 1 passed, 2 not yet Exercise 2: 0 passed, 1 not yet")
	p.reads(`[data-exercise="1"] .stuck li`, "<img src=x> 1 run Ada 2 runs")
	Contains(t, p.text("#reports .stuck"), "A balance is too high", "when two consumers", "<b>bold</b>")
	Equal(t, "images", p.eval(`reports.querySelectorAll("img").length`), "0")
	p.sees("#exercise-command", "ROOM="+link.Host+"/"+link.Code)
	p.photograph("room-progress")
}

func TestAScannerReadsTheLinkOffTheProjector(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("zbarimg"); err != nil && os.Getenv("CI") == "" {
		t.Skip("no zbarimg on PATH, so the QR code is not scanned; install zbar-tools")
	}
	p, link := openRoom(t)
	photo := filepath.Join(t.TempDir(), "projector.png")
	Check(t, os.WriteFile(photo, Must(chromedp.Run(p.ctx, chromedp.CaptureScreenshot()))(t), 0o600))
	scanned := Must(exec.CommandContext(t.Context(), "zbarimg", "--quiet", "--raw", "--nodbus", photo).Output())(t)
	Equal(t, "the link", strings.TrimSpace(string(scanned)), link.String())
}
