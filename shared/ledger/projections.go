package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// adoptProjections makes the first enabled version of a new projection the active one.
func (l *Ledger) adoptProjections(ctx context.Context) error {
	for _, c := range l.consumers {
		if !c.enabled || c.effect != ProjectionEffect {
			continue
		}
		name, err := postgres.One[string](ctx, l.db, `
			INSERT INTO ledger_projections AS p VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET active = p.active RETURNING active`, c.family(), c.name)
		if err != nil {
			return fmt.Errorf("adopt the projection %s: %w", c.name, err)
		}
		if _, err := l.findEnabled(name); err != nil {
			l.config.Log.Warn("readers see a projection that is no longer filled; enable it again, or switch", "active", name)
		}
	}
	return nil
}

// Row is a projection's row, by column, with its result_version.
type Row map[string]json.RawMessage

// Read returns the row with the given key from the active version of a projection.
func (l *Ledger) Read(ctx context.Context, projection, key string) (row Row, err error) {
	name, err := postgres.One[string](ctx, l.db, `SELECT coalesce((SELECT active FROM ledger_projections WHERE name = $1), '')`, projection)
	if err != nil {
		return nil, err
	}
	c, err := l.find(name)
	if err != nil {
		return nil, problem.NotFound("this service fills no projection " + projection)
	}
	encoded, err := postgres.One[[]byte](ctx, l.db, fmt.Sprintf(
		`SELECT to_jsonb(t) || jsonb_build_object('result_version', $2::int) FROM %s t WHERE %s = $1`,
		pq.QuoteIdentifier(c.table), pq.QuoteIdentifier(c.key)), key, c.resultVersion)
	if err == nil {
		err = json.Unmarshal(encoded, &row)
	}
	return row, problem.IfNoRows(err, c.name+" has no row for "+text.Quote(key))
}

// ProjectionState is one version of a projection.
type ProjectionState struct {
	Consumer      string `json:"consumer"`
	ResultVersion int    `json:"result_version"`
	Enabled       bool   `json:"enabled"`
	Active        bool   `json:"active"`
	Rows          int64  `json:"rows"`
}

func (l *Ledger) projections(ctx context.Context) ([]ProjectionState, error) {
	all := []ProjectionState{}
	for _, c := range l.consumers {
		if c.effect != ProjectionEffect {
			continue
		}
		p, err := postgres.One[ProjectionState](ctx, l.db, `
			SELECT $1::text, $2::int, $3::boolean, EXISTS (SELECT FROM ledger_projections WHERE active = $1), count(*) FROM `+pq.QuoteIdentifier(c.table),
			c.name, c.resultVersion, c.enabled)
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

// Compare names two versions of a projection.
type Compare struct {
	A string `json:"a" arg:"" help:"One version, such as members@1."`
	B string `json:"b" arg:"" help:"Another."`
}

// Diff is how two versions differ, in the columns that both have.
type Diff struct {
	MissingInA int64     `json:"missing_in_a"`
	MissingInB int64     `json:"missing_in_b"`
	Differing  int64     `json:"differing"`
	Rows       []RowDiff `json:"rows"` // the first limits.Listed
}

// RowDiff is one key whose rows differ. A missing row is null.
type RowDiff struct {
	Key string          `json:"key"`
	A   json.RawMessage `json:"a"`
	B   json.RawMessage `json:"b"`
}

func (l *Ledger) diff(ctx context.Context, which Compare, _ httpapi.Progress) (Diff, error) {
	d := Diff{Rows: []RowDiff{}}
	a, err := l.find(which.A)
	if err != nil {
		return d, err
	}
	b, err := l.find(which.B)
	if err != nil {
		return d, err
	}
	if a.effect != ProjectionEffect || b.effect != ProjectionEffect || a.family() != b.family() {
		return d, problem.Conflict(a.name + " and " + b.name + " are not two versions of one projection")
	}
	err = postgres.Each(ctx, l.db, func(row RowDiff) {
		switch {
		case string(row.A) == "null":
			d.MissingInA++
		case string(row.B) == "null":
			d.MissingInB++
		default:
			d.Differing++
		}
		if len(d.Rows) < limits.Listed {
			d.Rows = append(d.Rows, RowDiff{row.Key, append([]byte{}, row.A...), append([]byte{}, row.B...)})
		}
	}, fmt.Sprintf(`
		SELECT key::text, coalesce(a.row, 'null'), coalesce(b.row, 'null')
		FROM (SELECT %s AS key, to_jsonb(t) AS row FROM %s t) a FULL JOIN (SELECT %s AS key, to_jsonb(t) AS row FROM %s t) b USING (key)
		WHERE (a.row || b.row = b.row || a.row) IS NOT TRUE ORDER BY key`,
		pq.QuoteIdentifier(a.key), pq.QuoteIdentifier(a.table), pq.QuoteIdentifier(b.key), pq.QuoteIdentifier(b.table)))
	return d, err
}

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

func (l *Ledger) switchTo(ctx context.Context, s Switch, progress httpapi.Progress) (result Switched, err error) {
	c, err := l.findEnabled(s.Consumer)
	if err != nil {
		return result, err
	}
	if c.effect != ProjectionEffect {
		return result, problem.Conflict(c.name + " is not a projection")
	}
	history, err := l.history(ctx, c, Replay{})
	if err != nil {
		return result, err
	}
	var done, unseen int64
	err = history.each(ctx, func(deliveries []*delivery) error {
		var readable []*outcome
		for _, d := range deliveries {
			if o := c.check(d); o.decision == "" {
				readable = append(readable, o)
			} else if o.decision == UpdateRequired {
				result.Unreadable++
			}
		}
		count, err := postgres.One[int64](pgtx.With(ctx, pgtx.ByIndex), l.db, `
			SELECT count(*) FROM unnest($1::bigint[]) AS k (inbox)
			WHERE (SELECT true FROM ledger_evidence WHERE inbox = k.inbox AND consumer = $2 LIMIT 1) IS NULL`, inboxes(readable), c.name)
		done, unseen = done+int64(len(deliveries)), unseen+count
		progress(done, history.total)
		return err
	})
	if err == nil && unseen > 0 {
		err = problem.Conflict(fmt.Sprintf("switch refused: %s has not processed %s that it can read; first run: %s --consumer %[1]s --all",
			c.name, text.Count(unseen, "kept message"), strings.TrimSpace(l.config.Program+" replay")))
	}
	if err == nil {
		err = l.lacksPruned(ctx, c)
	}
	if err != nil {
		return result, err
	}
	result.Active = c.name
	_, err = l.runOperation(ctx, s.Request, "switch", "to "+c.name, func(tx *sql.Tx, _ operation.Operation) error {
		return postgres.Exec(ctx, tx, `UPDATE ledger_projections SET active = $2 WHERE name = $1`, c.family(), c.name)
	})
	return result, err
}
