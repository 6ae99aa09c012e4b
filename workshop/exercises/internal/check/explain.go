package check

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
)

// The explorer's diagnoses that are put in other words here, since it writes for the author of a test.
var (
	triedForEver = regexp.MustCompile(`(?s)^The handler fails on .*? The last error: (.*)`)
	sendFails    = regexp.MustCompile(`(?s)^Send fails with no fault at all: (.*)`)
	caughtPanic  = regexp.MustCompile(`(?s)^panic: (.*) \(at (.*)\)$`) // by the ledger
	hangs        = regexp.MustCompile(`(.* is not done after \S+) If it is only slow`)
)

const (
	parked       = "The service has parked a healthy message, that is, set it aside for a person.\n"
	keepsFailing = "the handler keeps failing: " // starts the ledger's reason for that
)

// alsoFindParked makes a rule tell of a parked message beside the balances, and not in their place.
func alsoFindParked(rule explore.Rule) explore.Rule {
	return explore.Rule{MayPark: true, Go: func(ctx context.Context, s explore.State) (string, error) {
		wrong, err := rule.Go(ctx, s)
		if err != nil {
			return "", err
		}
		reasons, err := postgres.Select[string](ctx, s.DB,
			`SELECT reason FROM ledger_parked WHERE state = 'open' ORDER BY number`)
		if len(reasons) > 0 {
			wrong += "\n" + parked + reasons[0]
		}
		return wrong, err
	}}
}

// explain says what is wrong, and returns as much of the story as shows it.
func (s Source) explain(result explore.Result) (problem string, story []explore.Step) {
	story = result.Story
	if m := triedForEver.FindStringSubmatch(result.Diagnosis); m != nil {
		const forEver = "\nThe message fails each time that it comes, so it would be tried for ever."
		return s.explainError(m[1], story) + forEver, story
	}
	if m := sendFails.FindStringSubmatch(result.Diagnosis); m != nil {
		return s.explainError(m[1], story), story
	}
	if before, cause, failed := strings.Cut(result.Found, keepsFailing); failed {
		story = firstTry(story)
		return before + s.explainError(cause, story), story
	}
	if m := hangs.FindStringSubmatch(result.Diagnosis); m != nil {
		noLine := " at " + s.shortFile() + ":1:" // an empty loop has no line of its own
		return strings.Replace(m[1], noLine, s.locate("")+":", 1), story
	}
	return result.Diagnosis + result.Found, story // it has one of them
}

// explainError names the line at which the last delivery of a story has gone wrong.
func (s Source) explainError(cause string, story []explore.Step) string {
	for _, step := range story[lastDelivery(story):] {
		refusal, refused := strings.CutPrefix(step.Result, "error: ")
		if refused && !step.Ledger && step.Kind == "sql" {
			if strings.Contains(refusal, "SET TRANSACTION") {
				refusal += "\nThe service has run statements of its own in this transaction, before it called your handler."
			}
			return fmt.Sprintf("The statement at %s:%d fails: %s", step.File, step.Line, refusal)
		}

		endsTransaction := step.Kind == "commit" || step.Kind == "rollback"
		if endsTransaction && step.File == s.shortFile() && strings.Contains(cause, sql.ErrTxDone.Error()) {
			return fmt.Sprintf("Your code ends the transaction at %s:%d. "+
				"Leave that to its caller, which commits or rolls back when you return.", step.File, step.Line)
		}
	}

	if m := caughtPanic.FindStringSubmatch(cause); m != nil {
		return fmt.Sprintf("Your code panics at %s: %s", m[2], m[1])
	}
	return fmt.Sprintf("Your code returns an error%s: %s", s.locate(cause), cause)
}

// explainExit is for an answer that has ended its process, as log.Fatal and a panic in a goroutine do.
func (s Source) explainExit(how string, prints []string) string {
	lastWords := ""
	where := s.locate("")
	if len(prints) > 0 {
		lastWords = prints[len(prints)-1]
		where = s.locate(lastWords)
	}
	if i := slices.IndexFunc(prints, goCrash.MatchString); i >= 0 {
		lastWords = prints[i]
		where = s.locateInTrace(prints[i:])
	}
	return strings.TrimSpace(fmt.Sprintf("Your code ends the whole process%s, with %s.\n%s", where, how, lastWords))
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

// firstTry ends a story where the ledger has first rolled a delivery back.
func firstTry(story []explore.Step) []explore.Step {
	if i := slices.IndexFunc(story, func(s explore.Step) bool { return s.Kind == "rollback" }); i >= 0 {
		return story[:i+1]
	}
	return story
}
