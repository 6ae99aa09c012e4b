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
		if c.skips(t) {
			continue
		}
		line := pq.QuoteLiteral(t.Name+": ") + ` || ` + c.row(t, 0)
		selects = append(selects, `SELECT `+line+` FROM `+c.source(t)+` t0`)
	}
	// The parameter makes it a prepared statement, which is planned once.
	return `SELECT * FROM (` + strings.Join(selects, ` UNION ALL `) + `) rows WHERE $1`, nil
}

// source is SQL for the rows of a table. Publishing is at least once, so a message that keeps its id counts once.
func (c *comparison) source(t sandbox.Table) string {
	if t.Name != publishedTable {
		return `ONLY ` + t.Name
	}
	identity := "true"
	for _, column := range c.columns(t) {
		identity += ", " + column.Name
	}
	return `(SELECT DISTINCT ` + identity + ` FROM ` + t.Name + `)`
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
	if !column.Generated {
		return value + `::text`
	}
	if column.IsTime {
		return fmt.Sprintf(
			`CASE WHEN %s BETWEEN to_timestamp(%d) AND to_timestamp(%d) THEN 'now' ELSE %[1]s::text END`,
			value, c.from.Unix(), c.to.Unix())
	}

	// A generated number means nothing, but the row that it refers to does.
	refers := column.Refers
	target := slices.IndexFunc(c.tables, func(t sandbox.Table) bool { return t.Name == refers.Table && !c.skips(t) })
	if target < 0 || hops >= mostHops {
		return ""
	}
	return fmt.Sprintf(`(SELECT '(' || %s || ')' FROM ONLY %s t%d WHERE t%[3]d.%s = %s)`,
		c.row(c.tables[target], hops+1), refers.Table, hops+1, pq.QuoteIdentifier(refers.Column), value)
}

func (c *comparison) skips(t sandbox.Table) bool {
	ofLedger := c.hasLedger && strings.HasPrefix(t.Name, "ledger_")
	ofOutbox := c.hasOutbox && slices.Contains(outboxTables, t.Name)
	return ofLedger || ofOutbox || anyOf(c.ignore, t.Name, t.ShortName)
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
			return fmt.Errorf(`Rule.Ignore names %s, but there is no such table or column; `+
				`write "table", "table.column" or "*.column"`, text.Quote(asked))
		}
	}
	return nil
}

func spellings(t sandbox.Table, column sandbox.Column) []string {
	return []string{t.Name + "." + column.Name, t.ShortName + "." + column.Name, "*." + column.Name}
}

// anyOf says whether one of the names has been asked for.
func anyOf(asked []string, names ...string) bool {
	for _, one := range asked {
		for _, name := range names {
			if strings.EqualFold(strings.TrimSpace(one), name) {
				return true
			}
		}
	}
	return false
}
