package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/limits"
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
			l.config.Log.Warn("readers see a projection that is no longer filled; enable it again, or switch",
				"active", name)
		}
	}
	return nil
}

// Row is a projection's row, by column, with its result_version.
type Row map[string]json.RawMessage

// Read returns the row with the given key from the active version of a projection.
func (l *Ledger) Read(ctx context.Context, projection, key string) (row Row, err error) {
	name, err := postgres.One[string](ctx, l.db,
		`SELECT coalesce((SELECT active FROM ledger_projections WHERE name = $1), '')`, projection)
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
	if err != nil {
		return nil, problem.IfNoRows(err, c.name+" has no row for "+text.Quote(key))
	}
	err = json.Unmarshal(encoded, &row)
	return row, err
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
			SELECT $1::text, $2::int, $3::boolean, EXISTS (SELECT FROM ledger_projections WHERE active = $1), count(*)
			FROM `+pq.QuoteIdentifier(c.table),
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
			d.Rows = append(d.Rows, RowDiff{Key: row.Key, A: slices.Clone(row.A), B: slices.Clone(row.B)})
		}
	}, fmt.Sprintf(`
		SELECT key::text, coalesce(a.row, 'null'), coalesce(b.row, 'null')
		FROM (SELECT %s AS key, to_jsonb(t) AS row FROM %s t) a
		FULL JOIN (SELECT %s AS key, to_jsonb(t) AS row FROM %s t) b USING (key)
		WHERE (a.row || b.row = b.row || a.row) IS NOT TRUE ORDER BY key`,
		pq.QuoteIdentifier(a.key), pq.QuoteIdentifier(a.table), pq.QuoteIdentifier(b.key), pq.QuoteIdentifier(b.table)))
	return d, err
}
