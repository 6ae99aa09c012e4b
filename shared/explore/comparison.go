package explore

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/text"
)

// comparison writes the query with which the default rule reads a database: a
// line for each row, without what differs from one run to the next by itself.
type comparison struct {
	tables    []sandbox.Table
	ignore    []string
	hasLedger bool
	hasOutbox bool      // its rows are compared as published messages
	from, to  time.Time // a time between these counts as "now"

	leftOut []string // the generated columns that it does not compare
}

const (
	publishedTable = "explore.published"
	mostHops       = 2 // along foreign keys
)

func (c *comparison) query() (string, error) {
	if err := c.checkIgnore(); err != nil {
		return "", err
	}
	selects := []string{`SELECT '' WHERE false`}
	for _, t := range c.tables {
		from := `ONLY ` + t.Name
		if t.Name == publishedTable { // publishing is at least once, so a message that keeps its id counts once
			identity := "true"
			for _, column := range c.columns(t) {
				identity += ", " + column.Name
			}
			from = `(SELECT DISTINCT ` + identity + ` FROM ` + t.Name + `)`
		}
		if !c.skips(t) {
			selects = append(selects, `SELECT `+pq.QuoteLiteral(t.Name+": ")+` || `+c.row(t, 0)+` FROM `+from+` t0`)
		}
	}
	// The parameter makes it a prepared statement, which is planned once.
	return `SELECT * FROM (` + strings.Join(selects, ` UNION ALL `) + `) rows WHERE $1`, nil
}

// row is SQL that writes a row of the table. After that many hops along foreign keys, its alias is t0, t1 or t2.
func (c *comparison) row(t sandbox.Table, hops int) string {
	cells := []string{`NULL`}
	for _, column := range c.columns(t) {
		if t.Name == publishedTable && column.Name == "id" {
			continue
		}
		if value := c.value(column, hops); value != "" {
			cells = append(cells, pq.QuoteLiteral(column.Name+"=")+` || coalesce(`+value+`, 'NULL')`)
		} else if hops == 0 {
			c.leftOut = append(c.leftOut, t.Name+"."+column.Name)
		}
	}
	return `array_to_string(ARRAY[` + strings.Join(cells, `, `) + `], ' ')`
}

// value is SQL for what is compared of a column, or empty if nothing can be.
func (c *comparison) value(column sandbox.Column, hops int) string {
	value := fmt.Sprintf("t%d.%s", hops, pq.QuoteIdentifier(column.Name))
	target := slices.IndexFunc(c.tables, func(t sandbox.Table) bool { return t.Name == column.Refers.Table && !c.skips(t) })
	switch {
	case !column.Generated:
		return value + `::text`
	case column.IsTime:
		return fmt.Sprintf(`CASE WHEN %s BETWEEN to_timestamp(%d) AND to_timestamp(%d) THEN 'now' ELSE %[1]s::text END`, value, c.from.Unix(), c.to.Unix())
	case target >= 0 && hops < mostHops: // the number means nothing, but the row that it refers to does
		return fmt.Sprintf(`(SELECT '(' || %s || ')' FROM ONLY %s t%d WHERE t%[3]d.%s = %s)`,
			c.row(c.tables[target], hops+1), column.Refers.Table, hops+1, pq.QuoteIdentifier(column.Refers.Column), value)
	}
	return ""
}

func (c *comparison) skips(t sandbox.Table) bool {
	return anyOf(c.ignore, t.Name, t.ShortName) || c.hasLedger && strings.HasPrefix(t.Name, "ledger_") ||
		c.hasOutbox && slices.Contains(outboxTables, t.Name)
}

// columns are those that are not ignored. Of a published message the data counts, and not the envelope around it.
func (c *comparison) columns(t sandbox.Table) []sandbox.Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(column sandbox.Column) bool {
		return anyOf(c.ignore, spellings(t, column)...) || t.Name == publishedTable && column.Name == "payload"
	})
}

func (c *comparison) checkIgnore() error {
	var known []string
	for _, t := range c.tables {
		known = append(known, t.Name, t.ShortName)
		for _, column := range t.Columns {
			known = append(known, spellings(t, column)...)
		}
	}
	for _, asked := range c.ignore {
		if !anyOf([]string{asked}, known...) {
			return fmt.Errorf(`Rule.Ignore names %s, but there is no such table or column; write "table", "table.column" or "*.column"`, text.Quote(asked))
		}
	}
	return nil
}

func spellings(t sandbox.Table, column sandbox.Column) []string {
	return []string{t.Name + "." + column.Name, t.ShortName + "." + column.Name, "*." + column.Name}
}

// anyOf says whether one of the names has been asked for.
func anyOf(asked []string, names ...string) bool {
	return slices.ContainsFunc(asked, func(asked string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(asked), name) })
	})
}
