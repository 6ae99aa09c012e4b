package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/postgres"
)

// Deleted rows stay in a table's files and slow it down.
// TRUNCATE removes them, but takes as long as several schedules.
const truncateEvery = 200

const resetSequences = `
	SELECT setval(name, last, is_called) FROM explore.sequences
	WHERE pg_sequence_last_value(name) IS DISTINCT FROM CASE WHEN is_called THEN last END;`

// Reset puts the touched tables and the sequences back to where the migrations left them.
func (d *DB) Reset(ctx context.Context) error {
	d.resets++
	truncates := d.resets%truncateEvery == 0
	tables := d.toReset()
	if truncates {
		tables = d.template.Tables
	}

	var names, deletes, inserts []string
	for _, t := range tables {
		names = append(names, t.Name)
		deletes = append(deletes, `DELETE FROM ONLY `+t.Name)
		if t.Seed != "" {
			inserts = append(inserts,
				fmt.Sprintf(`INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %[2]s FROM %s`, t.Name, t.stored(), t.Seed))
		}
	}
	empty := asOne(deletes)
	if truncates {
		empty = `TRUNCATE ` + strings.Join(names, `, `) + ` CASCADE;`
	}
	statements := d.withoutHooks(tables, empty+asOne(inserts)) + d.template.refresh
	if d.template.HasSequences {
		statements += resetSequences
	}
	if err := postgres.Exec(ctx, d.own, statements); err != nil {
		return fmt.Errorf("reset the database: %w", err)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.touched)
	return nil
}

// toReset are the touched tables. Only a superuser can switch foreign keys off,
// so for any other role they are also all that refer to those.
func (d *DB) toReset() []Table {
	var tables []Table
	names := d.Touched()
	for i := 0; i < len(names); i++ {
		t := d.template.Table(names[i])
		if t.Name == "" { // it is partitioned, and its partitions are named too
			continue
		}
		tables = append(tables, t)
		for _, referrer := range t.Referrers {
			if !d.template.superuser && !slices.Contains(names, referrer) {
				names = append(names, referrer)
			}
		}
	}
	return tables
}

func (t Table) stored() string {
	var names []string
	for _, column := range t.Columns {
		if !column.Computed {
			names = append(names, pq.QuoteIdentifier(column.Name))
		}
	}
	return strings.Join(names, ", ")
}

// asOne makes one statement of several writes, so that foreign keys are checked after the last.
func asOne(writes []string) string {
	if len(writes) == 0 {
		return ""
	}
	named := make([]string, len(writes))
	for i, write := range writes {
		named[i] = fmt.Sprintf(`w%d AS (%s)`, i, write)
	}
	return `WITH ` + strings.Join(named, `, `) + ` SELECT;`
}

// withoutHooks keeps the subject's triggers and rules from seeing some statements of one transaction.
func (d *DB) withoutHooks(tables []Table, statements string) string {
	if d.template.superuser {
		return `SET LOCAL session_replication_role = replica;` + statements
	}
	var off, on string
	for _, t := range tables {
		for _, hook := range t.Hooks {
			off += `ALTER TABLE ` + t.Name + ` DISABLE ` + hook + `;`
			on += `ALTER TABLE ` + t.Name + ` ENABLE ` + hook + `;`
		}
	}
	return `SET LOCAL row_security = off; SET CONSTRAINTS ALL IMMEDIATE;` + off + statements + on
}
