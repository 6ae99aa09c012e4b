package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	pretty "github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// Output is the flag of every report.
type Output struct {
	JSON bool `help:"Print only JSON."`
}

// Print writes a report as JSON, or lets forPeople print it.
func Print[T any](o Output, report T, forPeople func()) error {
	if !o.JSON {
		forPeople()
		return nil
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// Table prints one row for each item, or "None." The header's names are
// separated by "|". An item with more cells than that takes several lines.
// Cells are shown as text, whatever they hold.
func Table[T any](header string, items []T, cells func(T) []string) {
	if len(items) == 0 {
		fmt.Println("None.")
		return
	}
	writer := table.NewWriter()
	writer.SetStyle(table.StyleLight)
	writer.Style().Format.Header = pretty.FormatDefault
	writer.Style().Options = table.Options{SeparateHeader: true, SeparateColumns: true}
	writer.SuppressTrailingSpaces()
	var columns []table.ColumnConfig
	for i := range strings.Count(header, "|") + 1 {
		columns = append(columns, table.ColumnConfig{Number: i + 1, WidthMax: 44, WidthMaxEnforcer: pretty.WrapSoft})
	}
	writer.SetColumnConfigs(columns)
	writer.AppendHeader(row(strings.Split(header, "|")))
	for _, item := range items {
		all := cells(item)
		for line := range slices.Chunk(all, len(columns)) {
			writer.AppendRow(row(line))
		}
		if len(all) > len(columns) {
			writer.AppendSeparator()
		}
	}
	fmt.Println(writer.Render())
}

// Row prints a table of one row of numbers.
func Row(header string, numbers ...int64) {
	Table(header, [][]int64{numbers}, func(numbers []int64) (cells []string) {
		for _, n := range numbers {
			cells = append(cells, fmt.Sprint(n))
		}
		return cells
	})
}

// More says how many rows a table leaves out, if any.
func More(rows int64) {
	if rows > 0 {
		fmt.Printf("… and %d more.\n", rows)
	}
}

// Gone prints what prune and forget have put out of a command's reach, if anything.
func Gone(sentences []string) {
	for i, sentence := range sentences {
		if i == 0 {
			fmt.Println()
		}
		fmt.Printf("Gone: %s.\n", text.Printable(sentence))
	}
}

func row(cells []string) (r table.Row) {
	for _, cell := range cells {
		r = append(r, text.Printable(cell))
	}
	return r
}

// IsTerminal says whether standard error is one.
func IsTerminal() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

// Status rewrites one line of standard error, if that is a terminal. An empty
// line clears it.
func Status(line string) {
	if IsTerminal() {
		fmt.Fprint(os.Stderr, "\r\x1b[K", pretty.Trim(text.Printable(line), 78))
	}
}

// Progress shows a job's progress: on one line in a terminal, and otherwise a
// line for every 50,000. The caller calls done when the job ends.
func Progress(what string) (show web.Progress, done func()) {
	var logged int64
	return func(done, total int64) {
		line := fmt.Sprintf("%d %s", done, what)
		if total > 0 {
			line = fmt.Sprintf("%d of %d %s", done, total, what)
		}
		Status(line)
		if done-logged >= 50_000 && !IsTerminal() {
			logged = done
			fmt.Fprintln(os.Stderr, line)
		}
	}, func() { Status("") }
}
