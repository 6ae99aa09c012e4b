package explore

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/explore/internal/wire"
	"example.com/bonuslab/shared/text"
)

// This file turns the steps of a run into those of a result.

// finished is the story as a result holds it.
func (s *search) finished(story []Step) []Step {
	steps := make([]Step, len(story))
	for i, step := range story {
		steps[i] = s.finishedStep(step)
		steps[i].Number = i + 1
		steps[i].Try = step.try + 1
		steps[i].CommittedAt = whereCommitted(story, i) + 1
	}
	return steps
}

func (s *search) finishedStep(step Step) Step {
	step.Input = step.input
	step.Error = step.reply.Error
	for _, change := range step.reply.Changes {
		table := s.template.Table(change.Table)
		step.Changes = append(step.Changes, Change{
			Table: table.ShortName,
			Old:   readRow(table, change.Old),
			New:   readRow(table, change.New),
		})
	}
	if step.Kind == "sql" {
		step.Text = showStatement(step.Text, step.statement.Args)
		step.Command = commandOf(step)
		step.Tables = s.tablesNamedIn(step.statement.Shape)
		step.Rows = len(step.reply.Rows)
	}
	step.inside = inside{}
	return step
}

// whereCommitted is the index of the step that commits what a step has changed, or -1.
func whereCommitted(story []Step, i int) int {
	if len(story[i].reply.Changes) == 0 {
		return -1
	}
	for later := i; later < len(story); later++ {
		if story[later].tx == story[i].tx && story[later].reply.Committed {
			return later
		}
	}
	return -1
}

var word = regexp.MustCompile(`\w+`)

// commandOf believes the server, which knows what a statement that begins with WITH comes to.
func commandOf(s Step) string {
	if s.reply.Tag != "" {
		return word.FindString(s.reply.Tag)
	}
	return strings.ToUpper(word.FindString(s.statement.Shape))
}

func (s *search) tablesNamedIn(shape string) (names []string) {
	for _, name := range word.FindAllString(shape, -1) {
		isIt := func(t sandbox.Table) bool { return !t.IsExplorers() && strings.EqualFold(t.ShortName, name) }
		if slices.ContainsFunc(s.template.Tables, isIt) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// readRow takes a row as PostgreSQL writes it, such as (ann,50,"a gift"). Between its brackets that is CSV.
func readRow(table sandbox.Table, written string) Row {
	if written == "" {
		return nil
	}
	values, _ := csv.NewReader(strings.NewReader(written[1 : len(written)-1])).Read() // a lone NULL has none
	row := Row{}
	for i, value := range values[:min(len(values), len(table.Columns))] {
		if value != "" {
			value = strings.ReplaceAll(value, `\\`, `\`)
			row = append(row, Cell{Column: table.Columns[i].Name, Value: text.Short(value, 500)})
		}
	}
	return row
}

var (
	lineComment = regexp.MustCompile(`(?m)(^|\s)--\s.*$`)
	placeholder = regexp.MustCompile(`\$\d+`)
)

// showStatement writes it on one line, with its arguments filled in.
func showStatement(query string, args []wire.Value) string {
	query = oneLine(lineComment.ReplaceAllString(query, ""))
	return placeholder.ReplaceAllStringFunc(query, func(p string) string {
		n, _ := strconv.Atoi(p[1:])
		if n < 1 || n > len(args) {
			return p
		}
		return showValue(args[n-1])
	})
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// showValue writes an argument or a column much as SQL would.
func showValue(v wire.Value) string {
	switch {
	case v.IsTime:
		return "'" + v.Text[:min(len(v.Text), len(time.DateTime))] + "'"
	case v.Quoted:
		return "'" + text.Short(v.Text, 80) + "'"
	}
	return v.Text
}
