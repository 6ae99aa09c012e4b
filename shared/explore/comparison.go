package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/text"
)

// comparison writes the queries with which the default rule reads a table:
// its rows as lists of values, without the columns that the database generates.
type comparison struct {
	*search
	leftOut []string // those columns
}

const (
	publishedTable = "explore.published"
	callsTable     = "explore.calls"
	answersTable   = "explore.answers"
	mostHops       = 2 // along foreign keys
)

// reading is how one table is read.
type reading struct {
	query   string // gives the table's name, and the values of a row
	columns []string
}

func (c *comparison) readings() (map[string]reading, error) {
	if err := c.checkIgnore(); err != nil {
		return nil, err
	}
	all := map[string]reading{}
	for _, t := range c.template.Tables {
		if c.skips(t) {
			continue
		}
		columns, values := c.cells(t, 0)
		query := fmt.Sprintf(`SELECT %s, ARRAY[%s]::text[] FROM ONLY %s t0`,
			pq.QuoteLiteral(t.Name), strings.Join(values, `, `), t.Name)
		all[t.Name] = reading{query: query, columns: columns}
	}
	return all, nil
}

// cells are SQL for each value of a row. After that many hops along foreign keys, its alias is t0, t1 or t2.
func (c *comparison) cells(t sandbox.Table, hops int) (columns, values []string) {
	for _, column := range c.columns(t) {
		if value := c.value(column, hops); value != "" {
			columns = append(columns, column.Name)
			values = append(values, `coalesce(`+value+`, 'NULL')`)
		} else if hops == 0 {
			c.leftOut = append(c.leftOut, t.Name+"."+column.Name)
		}
	}
	return columns, values
}

// value is SQL for what is compared of a column, or empty if nothing can be.
func (c *comparison) value(column sandbox.Column, hops int) string {
	value := fmt.Sprintf("t%d.%s", hops, pq.QuoteIdentifier(column.Name))
	if !column.Generated || column.IsTime {
		return value + `::text`
	}

	// A generated number means nothing, but the row that it refers to does.
	target := c.template.Table(column.Refers.Table)
	if target.Name == "" || c.skips(target) || hops >= mostHops {
		return ""
	}
	named := []string{`NULL`}
	columns, values := c.cells(target, hops+1)
	for i := range columns {
		named = append(named, pq.QuoteLiteral(columns[i]+"=")+` || `+values[i])
	}
	return fmt.Sprintf(`(SELECT '(' || array_to_string(ARRAY[%s], ' ') || ')' FROM ONLY %s t%d WHERE t%[3]d.%s = %s)`,
		strings.Join(named, `, `), target.Name, hops+1, pq.QuoteIdentifier(column.Refers.Column), value)
}

func (c *comparison) skips(t sandbox.Table) bool {
	return c.isPlumbing(t) || t.Name == answersTable || anyOf(c.Rule.Ignore, t.Name, t.ShortName)
}

// columns are those that are not ignored. Of a published message the data counts, and not the envelope around it.
func (c *comparison) columns(t sandbox.Table) []sandbox.Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(column sandbox.Column) bool {
		return anyOf(c.Rule.Ignore, spellings(t, column)...) || t.Name == publishedTable && column.Name == "payload"
	})
}

func (c *comparison) checkIgnore() error {
	var known []string
	for _, t := range c.template.Tables {
		known = append(known, t.Name, t.ShortName)
		for _, column := range t.Columns {
			known = append(known, spellings(t, column)...)
		}
	}
	for _, asked := range c.Rule.Ignore {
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
