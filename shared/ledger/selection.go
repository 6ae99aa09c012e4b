package ledger

import (
	"cmp"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Selection names one message, or all that are about one subject.
type Selection struct {
	Source string `json:"source" placeholder:"S" help:"With --id: the message's source, such as /registration."`
	ID     string `json:"id" placeholder:"I" help:"With --source: the message's id."`
	User   string `json:"user" placeholder:"ID" help:"The messages about one user, or whatever else their subject is."`
}

// selected is a Selection over ledger_inbox i: $1 source, $2 id, $3 subject.
// An empty one selects everything.
const selected = `($2 = '' OR (i.id = $2 AND i.source = $1))
	AND ($3 = '' OR i.subject IN ($3, lower($3)) AND (i.any_case OR i.subject = $3))`

func (s *Selection) check() error {
	s.Source = strings.TrimSpace(s.Source)
	s.ID = strings.TrimSpace(s.ID)
	s.User = strings.TrimSpace(s.User)
	if (s.Source == "") != (s.ID == "") || (s.ID == "") == (s.User == "") {
		return problem.Invalid("give either --source and --id, or --user")
	}
	err := cmp.Or(
		text.Check("source", s.Source, limits.IDBytes),
		text.Check("id", s.ID, limits.IDBytes),
		text.Check("user", s.User, limits.IDBytes),
	)
	if err != nil {
		return problem.Invalid(err.Error())
	}
	s.User = events.CanonicalSubject(s.User)
	return nil
}
