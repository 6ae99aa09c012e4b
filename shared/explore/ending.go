package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// rawEnding is the rows of some tables, as the default rule has read them.
type rawEnding struct {
	rows   map[string][][]string // by table
	newIDs []string              // pairs of a message's new id and the original one
	sent   bool
}

// endState is what the default rule compares.
type endState struct {
	// Each has the sorted lines of the tables that are not as the migrations left them.
	plain    tableLines
	numbered tableLines // its new UUIDs are told apart, so that it shows which rows share one

	sent bool
}

type tableLines map[string][]string

func (t tableLines) equal(other tableLines) bool { return maps.EqualFunc(t, other, slices.Equal) }

// steady takes a message's new id for the original one: which of the two deliveries had the effect does not matter.
func (d *defaultRule) steady(raw rawEnding) endState {
	original := strings.NewReplacer(raw.newIDs...)
	e := endState{plain: tableLines{}, numbered: tableLines{}, sent: raw.sent}

	var rows []steadyRow
	for table, all := range raw.rows {
		e.plain[table] = nil
		e.numbered[table] = nil
		if table == publishedTable {
			all = d.oncePerID(all, original)
		}
		for _, values := range all {
			rows = append(rows, d.steadyRow(table, values, original))
		}
	}

	numbers := numberIDs(rows)
	for _, row := range rows {
		numbered := row.line
		for _, id := range row.ids {
			numbered = strings.Replace(numbered, aNewID, fmt.Sprintf("(new id %d)", numbers[id]), 1)
		}
		e.plain[row.table] = append(e.plain[row.table], row.line)
		e.numbered[row.table] = append(e.numbered[row.table], numbered)
	}

	for table := range raw.rows {
		slices.Sort(e.plain[table])
		slices.Sort(e.numbered[table])
		if d.before != nil && slices.Equal(e.plain[table], d.before[table]) {
			delete(e.plain, table)
			delete(e.numbered, table)
		}
	}
	return e
}

type steadyRow struct {
	table, line string
	ids         []string // the new UUIDs that it had
}

func (d *defaultRule) steadyRow(table string, values []string, original *strings.Replacer) steadyRow {
	row := steadyRow{table: table, line: table + ":"}
	for i, column := range d.readings[table].columns {
		if table == publishedTable && column == "id" {
			continue
		}
		value := original.Replace(values[i])
		steady := d.noise.steady(table+"."+column, value)
		row.line += " " + column + "=" + steady
		if steady != value {
			row.ids = append(row.ids, d.noise.newIDsIn(value)...)
		}
	}
	return row
}

// oncePerID drops repeats. Publishing is at least once, so a message that keeps its id counts once.
func (d *defaultRule) oncePerID(published [][]string, original *strings.Replacer) [][]string {
	id := slices.Index(d.readings[publishedTable].columns, "id")
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(published), func(values []string) bool {
		identity := d.steadyRow(publishedTable, values, original).line
		if id >= 0 {
			identity += values[id]
		}
		isRepeat := seen[identity]
		seen[identity] = true
		return isRepeat
	})
}

// numberIDs numbers the new UUIDs by where they stand, which is the same in every run.
func numberIDs(rows []steadyRow) map[string]int {
	places := map[string][]string{}
	for _, row := range rows {
		for i, id := range row.ids {
			places[id] = append(places[id], fmt.Sprint(row.line, i))
		}
	}
	descriptions := map[string]string{}
	for id, all := range places {
		descriptions[id] = strings.Join(slices.Sorted(slices.Values(all)), "\n")
	}

	order := slices.Compact(slices.Sorted(maps.Values(descriptions)))
	numbers := map[string]int{}
	for id, description := range descriptions {
		place, _ := slices.BinarySearch(order, description)
		numbers[id] = place + 1
	}
	return numbers
}

// differing writes, for each of two states, the rows that the other does not have as often.
func (d *defaultRule) differing(a, b endState) (inA, inB string) {
	linesA, linesB := a.plain, b.plain
	if linesA.equal(linesB) {
		linesA, linesB = a.numbered, b.numbered
	}
	rowsA := d.allRows(linesA)
	rowsB := d.allRows(linesB)

	surplus := map[string]int{} // of a over b
	for _, row := range rowsA {
		surplus[row]++
	}
	for _, row := range rowsB {
		surplus[row]--
	}
	write := func(rows []string) string {
		rows = slices.DeleteFunc(rows, func(row string) bool { return surplus[row] == 0 })
		return cmp.Or(strings.Join(rows, "\n"), "no such row")
	}
	return write(rowsA), write(rowsB)
}

func (d *defaultRule) allRows(changed tableLines) []string {
	all := maps.Clone(d.before)
	maps.Copy(all, changed)
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(all))...)))
}

// unsteadyColumns names what would have to be ignored for two endings to be the same.
func (d *defaultRule) unsteadyColumns(a, b rawEnding) (names []string) {
	values := func(e rawEnding, table string, i int) (all []string) {
		for _, row := range e.rows[table] {
			all = append(all, d.noise.steady(table+"."+d.readings[table].columns[i], row[i]))
		}
		return slices.Sorted(slices.Values(all))
	}
	for _, table := range slices.Sorted(maps.Keys(a.rows)) {
		for i, column := range d.readings[table].columns {
			isCompared := table != publishedTable || column != "id"
			if isCompared && !slices.Equal(values(a, table, i), values(b, table, i)) {
				names = append(names, strings.TrimPrefix(table, "explore.")+"."+column)
			}
		}
	}
	return names
}
