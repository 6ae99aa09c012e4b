// Package storytable draws a story for a terminal: a row for each step, and a column for each consumer.
package storytable

import (
	"fmt"
	"os"
	"slices"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/text"

	"golang.org/x/term"

	"example.com/bonuslab/shared/text"
)

// PageWidth is that of the table, and of the text around it.
const PageWidth = 79

const numberWidth = 5

// Row is a step.
type Row struct {
	Number   string
	Consumer string
	Lines    func(width int) []string
}

// Draw returns the table, which ends with a line break.
func Draw(rows []Row) string {
	var consumers []string
	for _, r := range rows {
		consumers = append(consumers, r.Consumer)
	}
	slices.Sort(consumers)
	consumers = slices.Compact(consumers)
	width := max((PageWidth-numberWidth-2)/len(consumers), 30) - 2

	var page strings.Builder
	write := func(number string, cells map[string]string) {
		line := fmt.Sprintf("%*s", numberWidth, number)
		for _, c := range consumers {
			line += " │ " + pretty.Pad(cells[c], width, ' ')
		}
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}

	header := map[string]string{}
	underline := strings.Repeat("─", numberWidth)
	for _, c := range consumers {
		header[c] = "consumer " + c
		underline += "─┼─" + strings.Repeat("─", width)
	}
	write("", header)
	page.WriteString(underline + "\n")

	for _, r := range rows {
		number := r.Number
		for _, line := range r.Lines(width) {
			write(number, map[string]string{r.Consumer: line})
			number = ""
		}
	}
	return page.String()
}

// AddAtRight puts a note at the right edge of the last line or, if it does not fit there, of a new one.
func AddAtRight(lines []string, note string, width int) []string {
	last := len(lines) - 1
	room := width - pretty.StringWidth(note)
	if pretty.StringWidth(lines[last])+2 > room {
		return append(lines, strings.Repeat(" ", max(room, 0))+note)
	}
	lines[last] = pretty.Pad(lines[last], room, ' ') + note
	return lines
}

// Wrap breaks one paragraph into lines, in which any control character is spelt out.
func Wrap(s string, width int) []string {
	lines := strings.Split(pretty.WrapSoft(text.Short(s, 2000), width), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// Paint colours text, if standard output is a terminal that wants that.
func Paint(s string, colours ...pretty.Color) string {
	if !term.IsTerminal(int(os.Stdout.Fd())) || os.Getenv("NO_COLOR") != "" {
		return s
	}
	return pretty.Colors(colours).Sprint(s)
}
