package check

import (
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
)

// The explorer's diagnoses that are put in other words here, since it writes for the author of a test.
var (
	triedForEver = regexp.MustCompile(`(?s)^The handler fails on .*? The last error: (.*)`)
	sendFails    = regexp.MustCompile(`(?s)^Send fails with no fault at all: (.*)`)
	parked       = regexp.MustCompile(`(?s)parked a message as \S+ (.*)\. If that is meant`)
	hangs        = regexp.MustCompile(`(.* is not done after \S+) If it is only slow`)
)

const keepsFailing = "the handler keeps failing: " // starts the ledger's reason for parking

// explain says what is wrong, and returns as much of the story as shows it.
func (s Source) explain(result explore.Result) (problem string, story []explore.Step) {
	story = result.Story
	if m := triedForEver.FindStringSubmatch(result.Diagnosis); m != nil {
		return s.explainError(m[1], story) + "\nThe message fails each time that it comes, so it would be tried for ever.", story
	}
	if m := sendFails.FindStringSubmatch(result.Diagnosis); m != nil {
		return s.explainError(m[1], story), story
	}
	if m := parked.FindStringSubmatch(result.Diagnosis); m != nil {
		const setAside = "The service parked a healthy message: it set the message aside for a person to look at."
		if cause, failed := strings.CutPrefix(m[1], keepsFailing); failed {
			story = firstTry(story)
			return s.explainError(cause, story) + "\n" + setAside, story
		}
		return setAside + " Its reason: " + m[1] + ".", story
	}
	if m := hangs.FindStringSubmatch(result.Diagnosis); m != nil {
		return m[1], story
	}
	return result.Diagnosis + result.Found, story // it has one of them
}

// explainError names the line at which the last delivery of a story has gone wrong.
func (s Source) explainError(cause string, story []explore.Step) string {
	for _, step := range story[lastDelivery(story):] {
		if refusal, refused := strings.CutPrefix(step.Result, "error: "); refused && !step.Ledger && step.Kind == "sql" {
			return fmt.Sprintf("The statement at %s:%d fails: %s", step.File, step.Line, refusal)
		}
		if (step.Kind == "commit" || step.Kind == "rollback") && step.File == s.shortFile() && strings.Contains(cause, sql.ErrTxDone.Error()) {
			return fmt.Sprintf("Your code ends the transaction at %s:%d. Leave that to its caller, which commits or rolls back when you return.", step.File, step.Line)
		}
	}
	return fmt.Sprintf("Your code returns an error%s: %s", s.locate(cause), cause)
}

// explainExit is for an answer that has ended its process, as log.Fatal and a panic in a goroutine do.
func (s Source) explainExit(how error, prints []string) string {
	lastWords, where := "", s.locate("")
	if len(prints) > 0 {
		lastWords = prints[len(prints)-1]
		where = s.locate(lastWords)
	}
	if i := slices.IndexFunc(prints, goCrash.MatchString); i >= 0 {
		lastWords, where = prints[i], s.locateInTrace(prints[i:])
	}
	return strings.TrimSpace(fmt.Sprintf("Your code ends the whole process%s, with %v.\n%s", where, how, lastWords))
}

var goCrash = regexp.MustCompile(`^(panic|fatal error): `)

// lastDelivery is the index of the step with which it begins.
func lastDelivery(story []explore.Step) int {
	for i, step := range slices.Backward(story) {
		if step.Kind == "receive" {
			return i
		}
	}
	return 0
}

// firstTry leaves out the ledger's further tries of the last delivery.
func firstTry(story []explore.Step) []explore.Step {
	from := lastDelivery(story)
	if i := slices.IndexFunc(story[from:], func(s explore.Step) bool { return s.Kind == "rollback" }); i >= 0 {
		return story[:from+i+1]
	}
	return story
}
