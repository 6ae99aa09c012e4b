package ledger

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// ParkedFilter chooses open parked items. An empty one chooses all.
type ParkedFilter struct {
	// No variable sets these: one meant for another command must not choose what is discarded.
	Consumer string          `json:"consumer" env:"-" placeholder:"C" help:"Only this contract's, such as members@1."`
	Decision Decision        `json:"decision" env:"-" placeholder:"D" help:"Only those with this decision, such as handler-failed."`
	Match    string          `json:"match" env:"-" placeholder:"TEXT" help:"Only those whose reason holds this text, in any letter case."`
	Since    *operation.Time `json:"since" env:"-" placeholder:"TIME" help:"Only those parked then or later: 2026-01-05, 2026-01-05T10:00:00Z or 2h."`
	Until    *operation.Time `json:"until" env:"-" placeholder:"TIME" help:"Only those parked before then."`
}

// Query is the filter as the parameters of a URL.
func (f ParkedFilter) Query() url.Values {
	query := url.Values{}
	texts := map[string]string{"consumer": f.Consumer, "decision": string(f.Decision), "match": f.Match}
	for name, value := range texts {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, at := range map[string]*operation.Time{"since": f.Since, "until": f.Until} {
		if at != nil {
			typed, _ := at.MarshalText() // if it fails, the service refuses the empty value
			query.Set(name, string(typed))
		}
	}
	return query
}

func readFilter(query url.Values) (ParkedFilter, error) {
	f := ParkedFilter{
		Consumer: query.Get("consumer"),
		Decision: Decision(query.Get("decision")),
		Match:    query.Get("match"),
	}
	for name, into := range map[string]**operation.Time{"since": &f.Since, "until": &f.Until} {
		if query.Has(name) {
			*into = new(operation.Time)
			if err := (*into).UnmarshalText([]byte(query.Get(name))); err != nil {
				return f, problem.Invalid(name + ": " + err.Error())
			}
		}
	}
	return f, f.check()
}

func (f *ParkedFilter) check() error {
	tidy := func(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }
	f.Consumer = tidy(f.Consumer)
	f.Decision = Decision(tidy(string(f.Decision)))
	f.Match = strings.TrimSpace(f.Match)

	err := cmp.Or(text.Check("consumer", f.Consumer, limits.IDBytes), text.Check("match", f.Match, limits.TextBytes))
	if err != nil {
		return problem.Invalid(err.Error())
	}
	parking := []Decision{
		UpdateRequired, EnvelopeRejected, PayloadRejected, IdentityConflict, HandlerFailed, ManualDecision,
	}
	if f.Decision != "" && !slices.Contains(parking, f.Decision) {
		return problem.Invalid(fmt.Sprintf("the decision must be one of %v", parking))
	}
	return nil
}

// filtered is a ParkedFilter over ledger_parked p, in $1 to $5. A consumer without its @ means every version.
const filtered = `p.state = 'open' AND $1 IN ('', consumer, split_part(consumer, '@', 1)) AND $2 IN ('', decision)
	AND strpos(lower(reason), lower($3)) > 0
	AND at >= coalesce($4::timestamptz, '-infinity') AND at < coalesce($5::timestamptz, 'infinity')`

func (l *Ledger) parked(ctx context.Context, query url.Values, window httpapi.Window) ([]Parked, error) {
	f, err := readFilter(query)
	if err != nil {
		return nil, err
	}
	return postgres.Select[Parked](ctx, l.db, `
		SELECT `+parkedColumns+`
		FROM (SELECT * FROM ledger_parked p WHERE `+filtered+` AND number > $6 ORDER BY number LIMIT $7) p,
		LATERAL (SELECT source, id FROM ledger_inbox WHERE number = p.inbox LIMIT 1) i ORDER BY p.number`,
		f.Consumer, f.Decision, f.Match, f.Since.SQL(), f.Until.SQL(), window.After, window.Limit)
}
