package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Switch asks for readers to be moved to another version of a projection.
type Switch struct {
	Consumer          string `json:"consumer" arg:"" help:"The version that readers shall see."`
	operation.Request `embed:""`
}

// Switched is the result of a Switch.
type Switched struct {
	Active string `json:"active"`
	// Unreadable counts kept messages whose schema version it does not read.
	Unreadable int64 `json:"unreadable"`
}

func (l *Ledger) switchTo(ctx context.Context, s Switch, progress httpapi.Progress) (Switched, error) {
	c, err := l.findEnabled(s.Consumer)
	if err != nil {
		return Switched{}, err
	}
	if c.effect != ProjectionEffect {
		return Switched{}, problem.Conflict(c.name + " is not a projection")
	}

	missed, err := l.missedBy(ctx, c, progress)
	if err != nil {
		return Switched{}, err
	}
	if missed.unseen > 0 {
		return Switched{}, problem.Conflict(fmt.Sprintf(
			"switch refused: %s has not processed %s that it can read; "+
				"first run: %s --consumer %[1]s --all --reason TEXT",
			c.name, text.Count(missed.unseen, "kept message"), strings.TrimSpace(l.config.Program+" replay")))
	}
	if err := l.lacksPruned(ctx, c); err != nil {
		return Switched{}, err
	}

	_, err = l.runOperation(ctx, s.Request, "switch", "to "+c.name, func(tx *sql.Tx, _ operation.Operation) error {
		return postgres.Exec(ctx, tx, `UPDATE ledger_projections SET active = $2 WHERE name = $1`, c.family(), c.name)
	})
	return Switched{Active: c.name, Unreadable: missed.unreadable}, err
}

// missed counts the kept messages that a projection lacks.
type missed struct {
	unseen     int64 // a replay would add these
	unreadable int64 // it does not read their schema version
}

func (l *Ledger) missedBy(ctx context.Context, c *consumer, progress httpapi.Progress) (missed, error) {
	history, err := l.history(ctx, c, Replay{})
	if err != nil {
		return missed{}, err
	}
	var m missed
	var done int64
	err = history.each(ctx, func(deliveries []*delivery) error {
		var readable []*outcome
		for _, d := range deliveries {
			o := c.check(d)
			switch o.decision {
			case "":
				readable = append(readable, o)
			case UpdateRequired:
				m.unreadable++
			}
		}
		unseen, err := postgres.One[int64](pgtx.With(ctx, pgtx.ByIndex), l.db, `
			SELECT count(*) FROM unnest($1::bigint[]) AS k (inbox)
			WHERE (
				SELECT true FROM ledger_evidence WHERE inbox = k.inbox AND consumer = $2 AND decision <> $3 LIMIT 1) IS NULL`,
			inboxes(readable), c.name, Dropped)
		if err != nil {
			return err
		}
		m.unseen += unseen
		done += int64(len(deliveries))
		progress(done, history.total)
		return nil
	})
	return m, err
}

// lacksPruned refuses a version of a projection that lacks rows which no replay can give it any more.
func (l *Ledger) lacksPruned(ctx context.Context, c *consumer) error {
	active, err := postgres.Select[string](ctx, l.db, `
		SELECT active FROM ledger_projections
		WHERE name = $1 AND EXISTS (SELECT FROM ledger_gone WHERE topic = $2 AND pruned > 0)`, c.family(), c.eventType)
	if err != nil || len(active) == 0 {
		return err
	}
	i := slices.IndexFunc(l.consumers, func(other *consumer) bool { return other.name == active[0] })
	if i < 0 { // nobody can read that version, so any other is better
		return nil
	}
	from := l.consumers[i]
	diff, err := l.diff(ctx, Compare{A: from.name, B: c.name}, nil)
	if err != nil || diff.MissingInB == 0 {
		return err
	}
	return problem.Conflict(fmt.Sprintf(
		"switch refused: %s lacks %s that %s has, and old messages were pruned, so no replay can add them; "+
			"copy them from %s to %s",
		c.name, text.Count(diff.MissingInB, "row"), from.name, from.table, c.table))
}
