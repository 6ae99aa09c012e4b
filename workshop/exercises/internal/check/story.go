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
}{
	{"bonus/grant.go", regexp.MustCompile(`^WITH opened .*?'(\w+)'::uuid, (\d+).* → 1 row$`), "AddGrant: +$2 for $1, balance $2"},
	{"bonus/grant.go", regexp.MustCompile(`^WITH opened .*?'(\w+)'.*`), "AddGrant looks for $1's account"},
	{"bonus/accounts.go", regexp.MustCompile(`^INSERT INTO balances .*?'(\w+)'.*`), "AddGrant locks $1's account"},
	{"bonus/accounts.go", regexp.MustCompile(`^SELECT .*'(\w+)'`), "AddGrant reads $1's account again"},
	{"bonus/accounts.go", regexp.MustCompile(`.*'granted', (\d+),.* balance = (-?\d+) WHERE user_id = '(\w+)'`), "AddGrant: +$1 for $3, balance $2"},
	{"plugs/plugs.go", regexp.MustCompile(`^INSERT INTO users .*?'(\w+)'.*`), "SaveUser inserts $1"},
	{"plugs/plugs.go", regexp.MustCompile(`^(publishes .*) → `), "$1"},
	{"outbox/outbox.go", regexp.MustCompile(`^INSERT INTO outbox .*`), "outbox.Add stores the event"},
}

// plainer rewords what the explorer says for the author of a test.
var plainer = strings.NewReplacer(`,"referral_code":null`, "", "calls out: ", "", "starts Send", "gets a request", "finishes Send", "finishes the request")

// retell makes a story fit for a newcomer: users have names, and only the answer's own SQL is spelt out.
func retell(story []explore.Step) (steps []explore.Step) {
	for _, s := range story {
		if isBookkeeping(s) {
			continue
		}
		s.Number, s.Text, s.Result = len(steps)+1, plainer.Replace(withNames(s.Text)), withNames(s.Result)
		for _, h := range helpers {
			whole := s.Text + " → " + s.Result
			if match := h.text.FindStringSubmatchIndex(whole); s.File == h.file && match != nil && !strings.HasPrefix(s.Result, "error") {
				s.Text, s.Result, s.File, s.Line = string(h.text.ExpandString(nil, h.says, whole, match)), "", "", 0
			}
		}
		if strings.HasPrefix(s.File, "exercises/") { // the line of a check, and not of the answer
			s.File, s.Line = "", 0
		}
		steps = append(steps, s)
	}
	return steps
}

// isBookkeeping says that a step is the ledger's own, and decides nothing.
func isBookkeeping(s explore.Step) bool {
	return s.Ledger && s.Kind == "sql" && s.Fault == "" && s.WaitsFor == "" && !s.Resumed &&
		!strings.HasPrefix(s.Text, "INSERT INTO ledger_receipts") && !strings.HasPrefix(s.Result, "error")
}
