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
func (l *Ledger) decideParked(ctx context.Context, d DecideParked, progress httpapi.Progress) (DecidedParked, error) {
	op, err := d.begin()
	if err != nil {
		return DecidedParked{}, err
	}
	end, err := postgres.One[int64](ctx, l.db, `SELECT coalesce(max(number), 0) FROM ledger_parked`)
	if err != nil {
		return DecidedParked{}, err
	}
	summary, err := l.summarise(ctx, d.ParkedFilter, d.resolves())
	if err != nil || d.DryRun {
		return DecidedParked{ParkedSummary: summary, DryRun: d.DryRun}, err
	}

	var done int64
	for after := int64(0); after < end; {
		piece, err := l.decidePiece(ctx, d, op, after, end)
		if err != nil {
			return DecidedParked{}, err
		}
		done += int64(len(piece))
		progress(done, summary.Items)
		if len(piece) == 0 {
			break
		}
		after = piece[len(piece)-1]
	}
	summary.Items = done
	return DecidedParked{ParkedSummary: summary}, nil
}

// begin checks and tidies the request.
func (d *DecideParked) begin() (operation.Operation, error) {
	if err := d.check(); err != nil {
		return operation.Operation{}, err
	}
	d.As = strings.ToLower(strings.TrimSpace(d.As))
	if d.As != "discarded" && !d.resolves() {
		return operation.Operation{}, problem.Invalid("as must be discarded, sent or not-sent")
	}
	if d.ParkedFilter == (ParkedFilter{}) && !d.All {
		return operation.Operation{}, problem.Invalid(
			"choose the items by their numbers, by a filter such as --consumer or --decision, or with --all")
	}

	kind := "discard"
	if d.resolves() {
		kind = "resolve"
	}
	filter, _ := url.QueryUnescape(d.Query().Encode()) // Encode has just escaped it
	which := cmp.Or(strings.ReplaceAll(filter, "&", ", "), "all items")
	return d.Begin(kind, fmt.Sprintf("as %s: %s", d.As, which))
}

// resolves says whether the request is about external calls.
func (d *DecideParked) resolves() bool { return d.As == "sent" || d.As == "not-sent" }

// decidePiece decides the next items after a number, in one transaction, and returns their numbers.
func (l *Ledger) decidePiece(
	ctx context.Context, d DecideParked, op operation.Operation, after, end int64,
) (numbers []int64, err error) {
	err = postgres.InTx(ctx, l.db, func(tx *sql.Tx) error {
		numbers, err = postgres.Select[int64](ctx, tx, `
			SELECT number FROM ledger_parked p
			WHERE `+filtered+` AND (intent IS NOT NULL OR NOT $6) AND number > $7 AND number <= $8
			ORDER BY number LIMIT $9 FOR UPDATE`,
			d.Consumer, d.Decision, d.Match, d.Since.SQL(), d.Until.SQL(),
			d.resolves(), after, end, limits.BatchMessages)
		if err != nil || len(numbers) == 0 {
			return err
		}
		if err := RecordOperation(ctx, tx, op); err != nil {
			return err
		}
		if d.resolves() {
			return l.resolveItems(ctx, tx, numbers, d.As, op)
		}
		return discardItems(ctx, tx, numbers, op)
	})
	return numbers, err
}
