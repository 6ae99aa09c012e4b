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
	if r.Conflict != nil {
		say("Conflict:  ", r.Conflict.Says)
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
	row := func(number string, cells map[string]string) {
		line := fmt.Sprintf("%*s", numberWidth-2, number)
		for _, c := range consumers {
			line += " │ " + pretty.Pad(cells[c], width, ' ')
		}
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}

	header := map[string]string{}
	underline := strings.Repeat("─", numberWidth-2)
	for _, c := range consumers {
		header[c] = "consumer " + c
		underline += "─┼─" + strings.Repeat("─", width)
	}
	row("", header)
	page.WriteString(underline + "\n")

	for len(story) > 0 {
		s := story[0]
		number := fmt.Sprint(s.Number)
		lines := s.lines(width)
		folded := routineSteps(story)
		if folded > 1 {
			number = fmt.Sprint(s.Number, "-", story[folded-1].Number)
			lines = wrap("(the ledger's own statements)", width)
		}
		for _, line := range lines {
			row(number, map[string]string{s.Consumer: line})
			number = ""
		}
		story = story[max(folded, 1):]
	}
	return page.String()
}

// routineSteps counts the routine steps of one consumer with which a story starts.
func routineSteps(story []Step) int {
	for i, s := range story {
		if !s.routine() || s.Consumer != story[0].Consumer {
			return i
		}
	}
	return len(story)
}

// routine says that a step is the ledger's bookkeeping, and decides nothing.
func (s Step) routine() bool {
	uneventful := s.Fault == "" && s.WaitsFor == "" && !s.Resumed && !strings.HasPrefix(s.Result, "error")
	return s.Ledger && s.Kind == "sql" && uneventful && !s.takesReceipt()
}

func (s Step) takesReceipt() bool {
	return s.Ledger && strings.HasPrefix(s.Text, "INSERT INTO ledger_receipts")
}

// lines are a step's cell.
func (s Step) lines(width int) []string {
	said, result := s.words()
	said = shorten(said)
	if len(said) > longestStep {
		said = columnList.ReplaceAllString(said, "$1")
	}
	lines := cut(wrap(said, width), longestStep/width+1)
	if s.File != "" && !s.Ledger && !s.Resumed {
		lines = addAtRight(lines, strings.TrimPrefix(s.at(), " at "), width)
	}
	if result == "" {
		return lines
	}

	indent := "  → "
	for _, line := range cut(wrap(shorten(result), width-4), 4) {
		lines = append(lines, indent+line)
		indent = "    "
	}
	return lines
}

// words say what a step is, and what came of it.
func (s Step) words() (said, result string) {
	said = s.Text
	result = s.Result
	switch {
	case s.Resumed:
		said = "has the lock, and goes on"
	case s.takesReceipt() && s.Fault == "" && s.WaitsFor == "":
		said = "the ledger takes a receipt for this id"
		result = "it is new"
		if s.Result == "0 rows" {
			result = "it has one already"
		}
	case s.Ledger && s.Kind == "sql":
		said = "the ledger: " + firstWords.FindString(said) + " …"
	case s.Fault == Reorder:
		said += " (out of order)"
	}

	switch {
	case s.WaitsFor != "":
		result = "WAITS for a lock that " + s.WaitsFor + " holds"
	case s.Fault == Crash:
		said = crashBefore(s.Kind, said)
		result = "it restarts, with no memory"
	case s.Fault == Error:
		result = "FAILS: " + cmp.Or(s.Result, "the connection breaks")
	case s.Fault == LostReply:
		result = "SUCCEEDS, but the connection breaks and it reports an error"
	case s.OutsideTransaction:
		result += ", OUTSIDE the transaction"
	}
	return said, result
}

func crashBefore(kind, said string) string {
	switch kind {
	case "ack":
		if said != acks {
			return "CRASHES before it " + said
		}
		return "CRASHES before the ack"
	case "publish", "call":
		return "CRASHES before it " + said
	default:
		return "CRASHES before " + said
	}
}

// addAtRight puts a place at the right edge of the last line or, if it does not fit there, of a new one.
func addAtRight(lines []string, place string, width int) []string {
	last := len(lines) - 1
	if pretty.StringWidth(lines[last])+len(place)+2 > width {
		return append(lines, fmt.Sprintf("%*s", width, place))
	}
	lines[last] = pretty.Pad(lines[last], width-len(place), ' ') + place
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
