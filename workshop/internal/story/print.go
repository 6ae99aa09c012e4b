package story

import (
	"fmt"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/text"

	"example.com/bonuslab/internal/storytable"
)

// How a terminal shows the marks.
var (
	labels  = map[Mark]string{Guard: "◀ the guard", Harm: "◀ THE HARM"}
	colours = map[Mark]pretty.Colors{Fault: {pretty.FgYellow}, Guard: {pretty.FgCyan}, Harm: {pretty.FgRed, pretty.Bold}}
)

// Table is the story for a terminal, without its Why. It is empty if there are no steps.
func (s Story) Table() string {
	if len(s.Steps) == 0 {
		return ""
	}
	var rows []storytable.Row
	for _, step := range s.Steps {
		rows = append(rows, storytable.Row{Number: fmt.Sprint(step.Number), Consumer: step.Consumer, Lines: step.lines})
	}
	table := strings.TrimSuffix(storytable.Draw(rows), "\n")
	if s.Before == nil {
		return table
	}
	before := storytable.Wrap("Before: "+strings.Join(s.Before, " "), storytable.PageWidth)
	return strings.Join(before, "\n") + "\n\n" + table
}

func (s Step) lines(width int) []string {
	said := s.Text
	if s.Result != "" {
		said += " → " + s.Result
	}
	lines := storytable.Wrap(said, width)

	for _, note := range s.notes(width) {
		lines = storytable.AddAtRight(lines, note, width)
	}
	for i := range lines {
		lines[i] = storytable.Paint(lines[i], colours[s.Mark]...)
	}
	return lines
}

// notes are a step's place and its label, as one if that fits.
func (s Step) notes(width int) (notes []string) {
	label := labels[s.Mark]
	if s.File != "" && (label != "" || s.Kind == "sql") {
		notes = append(notes, fmt.Sprintf("%s:%d", s.File, s.Line))
	}
	if label != "" {
		notes = append(notes, label)
	}
	if joined := strings.Join(notes, " "); notes != nil && pretty.StringWidth(joined) <= width {
		return []string{joined}
	}
	return notes
}
