package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	pretty "github.com/jedib0t/go-pretty/v6/text"

	"example.com/bonuslab/internal/storytable"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// marked is a total in a column of that width, with a mark that needs no colour.
func marked(r scenario.Result, width int) string {
	if !r.Right() {
		return storytable.Paint(fmt.Sprintf("%*d ✗", width-2, r.Total), pretty.FgRed, pretty.Bold)
	}
	return storytable.Paint(fmt.Sprintf("%*d ✓", width-2, r.Total), pretty.FgGreen)
}

func printComparison(scenarios []scenario.Scenario, results []scenario.Result) {
	headline := resultsOf(scenario.Headline, results)
	fmt.Printf("A new user must get %d bonuses, once. The bus delivers the message twice:\n\n", headline[0].Expected)
	fmt.Printf("  as a command  \"give this user 50\"     %s\n", marked(headline[0], 6))
	fmt.Printf("  as an event   \"this user registered\"  %s\n\n", marked(headline[len(headline)-1], 6))

	header := fmt.Sprintf("%-20s %5s", "scenario", "right")
	for _, r := range headline {
		header += fmt.Sprintf("%*s", columnWidth(r), r.Label)
	}
	fmt.Println(storytable.Paint(header, pretty.Bold))
	fmt.Println(strings.Repeat("─", len(header)))
	for _, s := range scenarios {
		fmt.Printf("%-20s %5d", s.Name, resultsOf(s.Name, results)[0].Meant)
		for _, r := range resultsOf(s.Name, results) {
			fmt.Print(marked(r, columnWidth(r)))
		}
		fmt.Println()
	}

	fmt.Println("\nEach figure is a total of balances, read from real processes after a real fault.")
	wrongEvent := func(r scenario.Result) bool { return r.Variant == variant.Event && !r.Right() }
	if slices.ContainsFunc(results, wrongEvent) {
		fmt.Print(`The event lane went wrong. Nothing stands behind its handler, so look at
the statement in bonus/on_user_registered.go.
`)
	} else {
		fmt.Print(`An event alone is no safer than a command. An id stops only exact repeats.
What holds is a business key: the event names a fact that happens once.
The event lane's only guard is one INSERT, in bonus/on_user_registered.go.
`)
	}
	fmt.Println("\nOne story, step by step:  go run ./cmd/demo --scenario crash-before-ack")
}

func columnWidth(r scenario.Result) int { return max(len(r.Label), 7) + 3 }

// tell prints what was observed, for each cast in turn.
func tell(s scenario.Scenario, results []scenario.Result) {
	fmt.Printf("%s\n%s\n", storytable.Paint(s.Name, pretty.Bold), wrap(s.Summary+" "+s.Question.Ask, 0))
	for _, r := range results {
		fmt.Printf("\n%s\n", storytable.Paint("── "+r.Label+" "+strings.Repeat("─", 74-len(r.Label)), pretty.Bold))
		for i, step := range s.Steps {
			fmt.Printf("%d. %s\n", i+1, wrap(step.Say, 3))
			for _, e := range r.Observed[i] {
				printEntry(e, r.Verdict)
			}
		}
		fmt.Printf("Total: %s  (right: %d)\n", marked(r, 2), r.Meant)
		for _, why := range r.Verdict.Why {
			fmt.Println(wrap(why, 0))
		}
	}
	fmt.Printf("\n%s\n\n", wrap(s.Lesson, 0))
}

func printEntry(e stack.Entry, v scenario.Verdict) {
	who := e.From
	if e.To != "" {
		who += " → " + e.To
	}
	what := text.Printable(e.Text)
	var colours pretty.Colors
	switch {
	case slices.Contains(v.Harms, e.Number):
		what += "  ◀ THE HARM"
		colours = pretty.Colors{pretty.FgRed, pretty.Bold}
	case slices.Contains(v.Guards, e.Number):
		what += "  ◀ the guard"
		colours = pretty.Colors{pretty.FgCyan}
	case e.Kind == process.Fired || e.Kind == process.Killed:
		who += " (!)"
		colours = pretty.Colors{pretty.FgYellow}
	}
	what = storytable.Paint(wrap(what, 26), colours...)

	fmt.Printf("     %-20s %s\n", who, what)
	if e.Table != nil {
		printRows(*e.Table)
	}
}

func printRows(t process.Table) {
	rows := table.NewWriter()
	rows.SetStyle(table.StyleLight)
	rows.Style().Format.Header = pretty.FormatDefault
	rows.AppendHeader(cells(t.Columns))
	for _, row := range t.Rows {
		rows.AppendRow(cells(row))
	}
	for line := range strings.SplitSeq(rows.Render(), "\n") {
		fmt.Println("      ", line)
	}
}

func cells(row []string) (all table.Row) {
	for _, cell := range row {
		all = append(all, text.Printable(cell))
	}
	return all
}

func wrap(s string, indent int) string {
	lines := strings.Split(pretty.WrapSoft(s, 79-indent), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", indent))
}
