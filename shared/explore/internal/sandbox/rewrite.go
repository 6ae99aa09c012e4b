package sandbox

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/postgres"
)

// Rewrite replaces each value of a table, as text, with what change makes of it.
// No trigger sees that. No transaction may be open on the table.
func (d *DB) Rewrite(ctx context.Context, t Table, change func(column, value string) string) error {
	var cells []string
	for _, column := range t.Columns {
		cells = append(cells, pq.QuoteIdentifier(column.Name)+`::text`)
	}

	updates := ""
	query := `SELECT ctid::text, ARRAY[` + strings.Join(cells, `, `) + `] FROM ONLY ` + t.Name + ` WHERE $1`
	err := postgres.EachRow(ctx, d.own, func(rows *sql.Rows) error {
		var place string
		var values []sql.NullString
		if err := rows.Scan(&place, pq.Array(&values)); err != nil {
			return err
		}
		if sets := t.assignments(values, change); sets != "" {
			updates += fmt.Sprintf(`UPDATE %s SET %s WHERE tableoid = %s::regclass AND ctid = '%s';`,
				t.Root, sets, pq.QuoteLiteral(t.Name), place)
		}
		return nil
	}, query, true)
	if err != nil || updates == "" {
		return err
	}

	// A row may move to another partition.
	isUnrelated := func(other Table) bool { return other.Root != t.Root }
	partitions := slices.DeleteFunc(slices.Clone(d.template.Tables), isUnrelated)
	for _, partition := range partitions {
		d.Touch(partition.Name)
	}
	return postgres.Exec(ctx, d.own, d.withoutHooks(partitions, updates))
}

func (t Table) assignments(values []sql.NullString, change func(column, value string) string) string {
	var sets []string
	for i, column := range t.Columns {
		if column.Computed || !values[i].Valid {
			continue
		}
		if changed := change(column.Name, values[i].String); changed != values[i].String {
			sets = append(sets, pq.QuoteIdentifier(column.Name)+` = `+pq.QuoteLiteral(changed))
		}
	}
	return strings.Join(sets, `, `)
}
