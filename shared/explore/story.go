package explore

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/text"

	"example.com/bonuslab/shared/text"
)

const (
	pageWidth   = 79
	numberWidth = 7
	longestStep = 120 // bytes of a statement that are shown, roughly; the JSON has it whole
)

// String is the verdict, the story with a column for each consumer, and what the rule found.
func (r Result) String() string {
	var page strings.Builder
	say := func(label, said string) {
		for paragraph := range strings.SplitSeq(said, "\n") {
			for _, line := range wrap(paragraph, pageWidth-len(label)) {
				page.WriteString(label + line + "\n")
				label = strings.Repeat(" ", len(label))
			}
		}
	}
	say("", r.headline())
	if len(r.Story) > 0 {
		page.WriteString("\n" + tellStory(r.Story) + "\n")
	}
	if r.Diagnosis != "" {
		say("", r.Diagnosis)
	} else {
		say("Rule:      ", r.Rule)
	}
	if r.Expected != r.Found || r.Found != "" {
		say("Expected:  ", firstLines(cmp.Or(r.Expected, "nothing")))
		say("Found:     ", firstLines(cmp.Or(r.Found, "nothing")))
	}
	if r.Holds {
		say("Bounds:    ", r.Bounds)
	}
	for _, note := range r.Notes {
		say("Note:      ", note)
	}
	if r.Token != "" {
		say("Schedule:  ", r.Token)
	}
	return page.String()
}

func (r Result) headline() string {
	said := fmt.Sprintf("%s after %s", r.Verdict, text.Count(r.Schedules, "schedule"))
	if r.Holds {
		said = "held in " + text.Count(r.Schedules, "schedule")
	}
	if r.ParallelRounds > 0 {
		said += fmt.Sprintf(" and %d parallel rounds", r.ParallelRounds)
	}
	if r.Subject != "" {
		return fmt.Sprintf("%s: %s (%.1f s)", r.Subject, said, r.Seconds)
	}
	return fmt.Sprintf("%s%s (%.1f s)", strings.ToUpper(said[:1]), said[1:], r.Seconds)
}

func firstLines(all string) string {
	const most = 10
	if lines := strings.Split(all, "\n"); len(lines) > most {
		return fmt.Sprintf("%s\n… and %d more", strings.Join(lines[:most], "\n"), len(lines)-most)
	}
	return all
}

func tellStory(story []Step) string {
	var consumers []string
	for _, s := range story {
		consumers = append(consumers, s.Consumer)
	}
	slices.Sort(consumers)
	consumers = slices.Compact(consumers)
	width := max((pageWidth-numberWidth)/len(consumers), 30) - 2

	var page strings.Builder
	row := func(number string, cell func(consumer string) string) {
		line := fmt.Sprintf("%*s", numberWidth-2, number)
		for _, c := range consumers {
			line += " │ " + pretty.Pad(cell(c), width, ' ')
		}
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	row("", func(c string) string { return "consumer " + c })
	page.WriteString(strings.Repeat("─", numberWidth-2) + strings.Repeat("─┼─"+strings.Repeat("─", width), len(consumers)) + "\n")
	for len(story) > 0 {
		s, folded := story[0], 0
		for folded < len(story) && story[folded].routine() && story[folded].Consumer == s.Consumer {
			folded++
		}
		number, lines := fmt.Sprint(s.Number), s.lines(width)
		if folded > 1 {
			number, lines = fmt.Sprint(s.Number, "-", story[folded-1].Number), wrap("(the ledger's own statements)", width)
		}
		for _, line := range lines {
			row(number, func(c string) string { return either(c == s.Consumer, line, "") })
			number = ""
		}
		story = story[max(folded, 1):]
	}
	return page.String()
}

// routine says that a step is the ledger's bookkeeping, and decides nothing.
func (s Step) routine() bool {
	return s.Ledger && s.Kind == "sql" && s.Fault == "" && s.WaitsFor == "" && !s.Resumed && !s.takesReceipt() && !strings.HasPrefix(s.Result, "error")
}

func (s Step) takesReceipt() bool {
	return s.Ledger && strings.HasPrefix(s.Text, "INSERT INTO ledger_receipts")
}

// lines are a step's cell.
func (s Step) lines(width int) []string {
	const restarts = "it restarts, with no memory"
	said, result := s.Text, s.Result
	switch {
	case s.Resumed:
		said = "has the lock, and goes on"
	case s.takesReceipt() && s.Fault == "" && s.WaitsFor == "":
		said, result = "the ledger takes a receipt for this id", either(result == "0 rows", "it has one already", "it is new")
	case s.Ledger && s.Kind == "sql":
		said = "the ledger: " + firstWords.FindString(said) + " …"
	case s.Fault == Reorder:
		said += " (out of order)"
	}
	switch {
	case s.WaitsFor != "":
		result = "WAITS for a lock that " + s.WaitsFor + " holds"
	case s.Fault == Crash && s.Kind == "ack":
		said, result = "CRASHES before the ack", restarts
	case s.Fault == Crash && (s.Kind == "publish" || s.Kind == "call"):
		said, result = "CRASHES before it "+said, restarts
	case s.Fault == Crash:
		said, result = "CRASHES before "+said, restarts
	case s.Fault == Error:
		result = "FAILS: the connection breaks"
	case s.Fault == LostReply:
		result = "SUCCEEDS, but the connection breaks and it reports an error"
	case s.OutsideTransaction:
		result += ", OUTSIDE the transaction"
	}
	said = shorten(said)
	if len(said) > longestStep {
		said = columnList.ReplaceAllString(said, "$1")
	}
	lines := cut(wrap(said, width), longestStep/width+1)
	if place := strings.TrimPrefix(s.at(), " at "); place != "" && !s.Ledger && !s.Resumed {
		if last := &lines[len(lines)-1]; pretty.StringWidth(*last)+len(place)+2 <= width {
			*last = pretty.Pad(*last, width-len(place), ' ') + place
		} else {
			lines = append(lines, fmt.Sprintf("%*s", width, place))
		}
	}
	if result != "" {
		for i, line := range cut(wrap(shorten(result), width-4), 4) {
			lines = append(lines, either(i == 0, "  → ", "    ")+line)
		}
	}
	return lines
}

var (
	firstWords = regexp.MustCompile(`^(\S+ ?){0,2}\S*`)
	columnList = regexp.MustCompile(`(?i)(INSERT INTO \S+) \([\w, ]+\)`)
	longID     = regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{8}([0-9a-f]{4})\b`)
)

// shorten writes a UUID by its end, which is where time-ordered ones differ.
func shorten(s string) string { return longID.ReplaceAllString(s, "…$2") }

func cut(lines []string, most int) []string {
	if len(lines) > most {
		last := []rune(lines[most-1])
		lines = append(lines[:most-1], string(last[:max(len(last)-1, 0)])+"…")
	}
	return lines
}

func wrap(s string, width int) []string {
	lines := strings.Split(pretty.WrapSoft(text.Short(s, 2000), width), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}
