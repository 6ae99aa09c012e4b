package explore

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"example.com/bonuslab/internal/storytable"
	"example.com/bonuslab/shared/text"
)

const longestStep = 120 // bytes of a statement that are shown, roughly; the JSON has it whole

// String is the verdict, the story with a column for each consumer, and what the rule found.
func (r Result) String() string {
	var page strings.Builder
	say := func(label, said string) {
		for paragraph := range strings.SplitSeq(said, "\n") {
			for _, line := range storytable.Wrap(paragraph, storytable.PageWidth-len(label)) {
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
	var rows []storytable.Row
	for len(story) > 0 {
		s := story[0]
		row := storytable.Row{Number: fmt.Sprint(s.Number), Consumer: s.Consumer, Lines: s.lines}
		folded := routineSteps(story)
		if folded > 1 {
			row.Number = fmt.Sprint(s.Number, "-", story[folded-1].Number)
			row.Lines = func(width int) []string { return storytable.Wrap("(the ledger's own statements)", width) }
		}
		rows = append(rows, row)
		story = story[max(folded, 1):]
	}
	return storytable.Draw(rows)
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
	lines := cut(storytable.Wrap(said, width), longestStep/width+1)
	if s.File != "" && !s.Ledger && !s.Resumed {
		lines = storytable.AddAtRight(lines, strings.TrimPrefix(s.at(), " at "), width)
	}
	if result == "" {
		return lines
	}

	indent := "  → "
	for _, line := range cut(storytable.Wrap(shorten(result), width-4), 4) {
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
