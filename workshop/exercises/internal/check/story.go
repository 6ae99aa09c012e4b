package check

import (
	"regexp"
	"strings"

	"example.com/bonuslab/shared/explore"
)

// helpers are the functions that an answer calls. A story names them in place of their SQL.
var helpers = []struct {
	file string
	text *regexp.Regexp // matches the start of "text → result"
	says string
}{{
	file: "bonus/grant.go",
	text: regexp.MustCompile(`^WITH stored .*?'(\w+)', (-?\d+),.*'granted', (\d+),.* → 1 row$`),
	says: "AddGrant: +$3 for $1, balance $2",
}, {
	file: "bonus/grant.go",
	text: regexp.MustCompile(`^WITH stored .*?'(\w+)'.*`),
	says: "AddGrant looks for $1's account",
}, {
	file: "bonus/grant.go",
	text: regexp.MustCompile(`^SELECT true .*?'(\w+)'.*`),
	says: "AddGrant locks $1's account",
}, {
	file: "bonus/grant.go",
	text: regexp.MustCompile(`^SELECT .*?'(\w+)'.*`),
	says: "AddGrant reads $1's events",
}, {
	file: "plugs/plugs.go",
	text: regexp.MustCompile(`^INSERT INTO users .*?'(\w+)'.*`),
	says: "SaveUser inserts $1",
}, {
	file: "plugs/plugs.go",
	text: regexp.MustCompile(`^(publishes .*) → `),
	says: "$1",
}, {
	file: "outbox/add.go",
	text: regexp.MustCompile(`^INSERT INTO outbox .*`),
	says: "outbox.Add stores the event",
}}

// plainer rewords what the explorer says for the author of a test.
var plainer = strings.NewReplacer(
	`,"referral_code":null`, "",
	"calls out: ", "",
	"starts Send", "gets a request",
	"finishes Send", "finishes the request",
)

// retell makes a story fit for a newcomer: users have names, and only the answer's own SQL is spelt out.
func retell(story []explore.Step) (steps []explore.Step) {
	for _, s := range story {
		if isBookkeeping(s) {
			continue
		}

		s.Number = len(steps) + 1
		s.Text = plainer.Replace(withNames(s.Text))
		s.Result = withNames(s.Result)
		if says, ok := asHelper(s); ok {
			s.Text = says
			s.Result = ""
			s.File, s.Line = "", 0
		}
		if strings.HasPrefix(s.File, "exercises/") { // the line of a check, and not of the answer
			s.File, s.Line = "", 0
		}
		steps = append(steps, s)
	}
	return steps
}

// asHelper words a step that one of the helpers has taken. A step that has failed keeps its SQL.
func asHelper(s explore.Step) (says string, ok bool) {
	if strings.HasPrefix(s.Result, "error") {
		return "", false
	}
	whole := s.Text + " → " + s.Result
	for _, h := range helpers {
		match := h.text.FindStringSubmatchIndex(whole)
		if s.File == h.file && match != nil {
			return string(h.text.ExpandString(nil, h.says, whole, match)), true
		}
	}
	return "", false
}

// isBookkeeping says that a step is the ledger's own, and decides nothing.
func isBookkeeping(s explore.Step) bool {
	return s.Ledger && s.Kind == "sql" && s.Fault == "" && s.WaitsFor == "" && !s.Resumed &&
		!strings.HasPrefix(s.Text, "INSERT INTO ledger_receipts") && !strings.HasPrefix(s.Result, "error")
}
