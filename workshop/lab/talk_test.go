//go:build browser

package lab_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/lab"
)

// press waits for the lab to be idle first, as a presenter does.
func (p page) press(key string) {
	p.Helper()
	p.sees("body", "")
	p.run(chromedp.KeyEvent(key))
}

// openNotes returns the window that the button opens.
func (p page) openNotes() page {
	p.Helper()
	opened := chromedp.WaitNewTarget(p.ctx, func(info *target.Info) bool { return strings.HasSuffix(info.URL, "#notes") })
	p.click("#open-notes")
	window, cancel := chromedp.NewContext(p.ctx, chromedp.WithTargetID(<-opened))
	p.Cleanup(cancel)
	return page{p.T, window}
}

func TestAClickerDrivesTheTalkAndTheRoomSeesNoNotes(t *testing.T) {
	t.Parallel()
	p, link := openRoom(t)
	ann := phone(t, link.String())
	p.click("#show-more", "#to-talk")
	p.sees("#slide", "1 phone has joined")
	p.photograph("talk-opening")
	p.press(kb.PageDown)
	p.balances("50 50")
	p.press(kb.ArrowRight)
	p.balances("100 50")
	p.press(kb.PageUp)
	p.balances("50 50")

	notes := p.openNotes()
	notes.sees("#stops [aria-current]", "Take guesses")
	Equal(t, "notes on the projector", strings.Contains(p.text("body"), "Take guesses"), false)
	for _, place := range []string{"3/17", "4/17"} { // the keys work in either window
		notes.sees("#next-key", "Go on to")
		notes.press(kb.PageDown)
		p.reads("#talk-place", place)
		notes.sees("#stops [aria-current]", p.text("#talk-title"))
	}
	ann.answers("command", "wrong")
	ann.sees("#status", "1 more to go")
	notes.reads("#next-key", "Close the vote")
	notes.photograph("talk-notes")
	p.press(kb.PageDown)
	p.sees(".votes", "wrong1")
	p.press(kb.PageDown)
	p.sees(".entries", "is killed")
	p.run(chromedp.Reload())
	p.sees(".entries", "is killed")
	p.press("b")
	Equal(t, "the screen is blank", p.eval(`document.body.classList.contains("blank")`), "true")
	p.press(kb.PageDown) // which only brings it back
	notes.sees("#next-key", "Play the step: It starts again")
	p.press(kb.PageDown)
	p.balances("100 50")
	p.photograph("talk-result")

	p.press(kb.PageDown)
	ann.answers("answer", "B")
	p.sees("#question .voting", "1 of 1")
	p.press(kb.PageUp) // by mistake
	ann.sees("#screen", "Bonus is killed")
	p.press(kb.PageUp)
	notes.click("#stops li:nth-child(5) p") // while the lab is still at work
	p.sees("#question .voting", "1 of 1 have voted")
	ann.sees(`[aria-pressed="true"]`, "loses the grant")
	p.click("#to-room") // for a latecomer
	ann.sees("#screen", "You are in")
	p.press(kb.PageDown)
	p.sees("#question:not([hidden]) .voting", "1 of 1 have voted")
	p.press(kb.PageDown)
	p.press(kb.PageDown)
	ann.sees(".found", "✓ As you said")
	notes.click("#stops li:nth-last-child(2) button")
	ann.sees("#screen", "3 of 10 messages vanish")
	notes.reads("#next-key", "Close the vote")
	notes.press(" ") // which must not click that button again
	ann.sees("#status", "The vote is closed")
	notes.click("#stops li:last-child button")
	p.sees("#slide", "Make the repeat harmless")
}

func TestThePageAsksWhatTheTeachingGuideAsks(t *testing.T) {
	t.Parallel()
	guide := strings.NewReplacer("**", "", "`", "").Replace(string(Must(os.ReadFile("../../docs/teaching.md"))(t)))
	_, questions, _ := strings.Cut(guide, "## Questions")
	questions, _, _ = strings.Cut(questions, "\n## ")
	listed := regexp.MustCompile(`(?m)^(\d)\. (.*)`).FindAllStringSubmatch(questions, -1)
	p := open(t, lab.Options{})
	Equal(t, "questions", p.eval(`document.querySelector("#which-question").length`), fmt.Sprint(len(listed)))
	for _, question := range listed {
		p.eval(`location.hash = "question=` + question[1] + `&answer"`)
		p.reads("#question h2, #answer", question[2])
	}

	p.eval(`location.hash = "handout"`)
	p.sees("#sheet", "func GrantWelcomeBonus")
	rules := p.eval(`[...document.querySelectorAll("#sheet li")].map((n) => n.textContent).join("\n")`)
	for rule := range strings.SplitSeq(rules, "\n") {
		Contains(t, guide, rule)
	}
	p.run(chromedp.EmulateViewport(360, 640))
	p.fitsItsScreen("handout-phone")
	smallest := p.eval(`Math.min(...[...sheet.querySelectorAll("*")]
		.map((n) => parseFloat(getComputedStyle(n).fontSize))) >= 12`)
	Equal(t, "all type has 12 pixels or more", smallest, "true")
	for paper, size := range map[string]chromedp.PaperSize{"A4": chromedp.PaperA4, "Letter": chromedp.PaperLetter} {
		pdf := Must(chromedp.Run(p.ctx, chromedp.PrintToPDF(chromedp.PDFPaper(size))))(t)
		Equal(t, "sheets of "+paper, bytes.Count(pdf, []byte("/Type /Page\n")), 1)
		if folder := os.Getenv("SCREENSHOTS"); folder != "" {
			Check(t, os.WriteFile(folder+"/handout-"+paper+".pdf", pdf, 0o644))
		}
	}
}
