package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"strings"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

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
	d.As = strings.ToLower(strings.TrimSpace(d.As))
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
