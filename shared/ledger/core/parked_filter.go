package core

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/http"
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
	for name, value := range map[string]string{"consumer": f.Consumer, "decision": string(f.Decision), "match": f.Match} {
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
	f := ParkedFilter{Consumer: query.Get("consumer"), Decision: Decision(query.Get("decision")), Match: query.Get("match")}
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
	f.Consumer, f.Decision, f.Match = tidy(f.Consumer), Decision(tidy(string(f.Decision))), strings.TrimSpace(f.Match)
	if err := cmp.Or(text.Check("consumer", f.Consumer, limits.IDBytes), text.Check("match", f.Match, limits.TextBytes)); err != nil {
		return problem.Invalid(err.Error())
	}
	parking := []Decision{UpdateRequired, EnvelopeRejected, PayloadRejected, IdentityConflict, HandlerFailed, ManualDecision}
	if f.Decision != "" && !slices.Contains(parking, f.Decision) {
		return problem.Invalid(fmt.Sprintf("the decision must be one of %v", parking))
	}
	return nil
}

// filtered is a ParkedFilter over ledger_parked p, in $1 to $5. A consumer without its @ means every version.
const filtered = `p.state = 'open' AND $1 IN ('', consumer, split_part(consumer, '@', 1)) AND $2 IN ('', decision)
	AND strpos(lower(reason), lower($3)) > 0 AND at >= coalesce($4::timestamptz, '-infinity') AND at < coalesce($5::timestamptz, 'infinity')`

func (l *Ledger) parked(ctx context.Context, query url.Values, window httpapi.Window) ([]Parked, error) {
	f, err := readFilter(query)
	if err != nil {
		return nil, err
	}
	return postgres.Select[Parked](ctx, l.db, `
		SELECT `+parkedColumns+` FROM (SELECT * FROM ledger_parked p WHERE `+filtered+` AND number > $6 ORDER BY number LIMIT $7) p,
		LATERAL (SELECT source, id FROM ledger_inbox WHERE number = p.inbox LIMIT 1) i ORDER BY p.number`,
		f.Consumer, f.Decision, f.Match, f.Since.SQL(), f.Until.SQL(), window.After, window.Limit)
}

// ParkedSummary counts parked items by their reason.
type ParkedSummary struct {
	Items   int64          `json:"items"`
	Reasons []ParkedReason `json:"reasons"` // the most frequent
}

// ParkedReason is the items that one consumer has parked for one reason. If their
// reasons differ only in numbers, ids or the value that was found, Reason is one of them.
type ParkedReason struct {
	Items    int64    `json:"items"`
	Consumer string   `json:"consumer"`
	Decision Decision `json:"decision"`
	Reason   string   `json:"reason"`
}

const summarisedReasons = 20

func (l *Ledger) parkedSummary(ctx context.Context, r *http.Request) (ParkedSummary, error) {
	f, err := readFilter(r.URL.Query())
	if err != nil {
		return ParkedSummary{}, err
	}
	return l.summarise(ctx, f, false)
}

func (l *Ledger) summarise(ctx context.Context, f ParkedFilter, onlyCalls bool) (ParkedSummary, error) {
	s := ParkedSummary{Reasons: []ParkedReason{}}
	type row struct {
		ParkedReason
		Total int64
	}
	err := postgres.Each(ctx, l.db, func(r row) { s.Items, s.Reasons = r.Total, append(s.Reasons, r.ParkedReason) }, `
		SELECT sum(items), consumer, decision, min(reason), sum(sum(items)) OVER () FROM (
			SELECT count(*) AS items, consumer, decision, reason FROM ledger_parked p
			WHERE `+filtered+` AND (intent IS NOT NULL OR NOT $6) GROUP BY 2, 3, 4) exactly
		GROUP BY 2, 3, regexp_replace(reason COLLATE "C", '[0-9a-f-]{36}|[0-9]+|found .*', '', 'g') ORDER BY 1 DESC, 2, 3, 4 LIMIT $7`,
		f.Consumer, f.Decision, f.Match, f.Since.SQL(), f.Until.SQL(), onlyCalls, summarisedReasons)
	return s, err
}

// DecideParked discards or resolves all the items that a filter chooses.
type DecideParked struct {
	As string `json:"as"` // discarded; or for external calls, sent or not-sent
	ParkedFilter
	All    bool `json:"all"` // needed with an empty filter
	DryRun bool `json:"dry_run"`
	operation.Request
}

// DecidedParked is the result of DecideParked.
type DecidedParked struct {
	ParkedSummary
	DryRun bool `json:"dry_run"`
}

// decideParked works in pieces, and leaves the items that are parked meanwhile.
// Otherwise calls that fail again would be resolved again, for ever.
func (l *Ledger) decideParked(ctx context.Context, d DecideParked, progress httpapi.Progress) (result DecidedParked, err error) {
	if err := d.check(); err != nil {
		return result, err
	}
	kind, known := map[string]string{"discarded": "discard", "sent": "resolve", "not-sent": "resolve"}[d.As]
	switch {
	case !known:
		return result, problem.Invalid("as must be discarded, sent or not-sent")
	case d.ParkedFilter == ParkedFilter{} && !d.All:
		return result, problem.Invalid("choose the items by their numbers, by a filter such as --consumer or --decision, or with --all")
	}
	which, _ := url.QueryUnescape(d.Query().Encode())
	op, err := d.Begin(kind, fmt.Sprintf("as %s: %s", d.As, cmp.Or(strings.ReplaceAll(which, "&", ", "), "all items")))
	if err != nil {
		return result, err
	}
	end, err := postgres.One[int64](ctx, l.db, `SELECT coalesce(max(number), 0) FROM ledger_parked`)
	if result.DryRun = d.DryRun; err == nil {
		result.ParkedSummary, err = l.summarise(ctx, d.ParkedFilter, kind == "resolve")
	}
	if err != nil || d.DryRun {
		return result, err
	}
	total := result.Items
	result.Items = 0
	for after := int64(0); after < end && err == nil; progress(result.Items, total) {
		err = postgres.InTx(ctx, l.db, func(tx *sql.Tx) error {
			numbers, err := postgres.Select[int64](ctx, tx, `
				SELECT number FROM ledger_parked p WHERE `+filtered+` AND (intent IS NOT NULL OR NOT $6) AND number > $7 AND number <= $8
				ORDER BY number LIMIT $9 FOR UPDATE`,
				d.Consumer, d.Decision, d.Match, d.Since.SQL(), d.Until.SQL(), kind == "resolve", after, end, limits.BatchMessages)
			if after = end; len(numbers) == 0 {
				return err
			}
			after, result.Items = numbers[len(numbers)-1], result.Items+int64(len(numbers))
			if kind == "discard" {
				err = discardItems(ctx, tx, numbers, op)
			} else {
				err = l.resolveItems(ctx, tx, numbers, d.As, op)
			}
			if err != nil {
				return err
			}
			return RecordOperation(ctx, tx, op)
		})
	}
	return result, err
}
