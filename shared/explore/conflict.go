package explore

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore/internal/wire"
)

// Conflict names two steps of a failure's story that do not go together. A story in
// which something is merely missing, as after a crash between two commits, has none.
type Conflict struct {
	Steps [2]int `json:"steps"` // their numbers
	Says  string `json:"says"`
}

// findConflict returns nil if there is none.
func findConflict(story []Step) *Conflict {
	for _, find := range []func([]Step) *Conflict{findRace, findDouble, findOverwrite} {
		if found := find(story); found != nil {
			return found
		}
	}
	return nil
}

func conflict(first, second int, says string) *Conflict {
	return &Conflict{Steps: [2]int{first + 1, second + 1}, Says: fmt.Sprintf(says, first+1, second+1)}
}

// findRace looks for a statement that has missed what another consumer wrote meanwhile.
// The story has the earliest switch that fails, so it prefers the statement just before a switch.
func findRace(story []Step) (first *Conflict) {
	for read, r := range story {
		for write, w := range story {
			table := missedTable(story, read, write)
			if table == "" || r.Consumer == w.Consumer {
				continue
			}
			found := conflict(read, write, "step %d does not see what step %d writes to "+escaped(table))
			if read+1 < len(story) && story[read+1].Consumer != r.Consumer {
				return found
			}
			if first == nil {
				first = found
			}
		}
	}
	return first
}

func escaped(table string) string { return strings.ReplaceAll(table, "%", "%%") }

// missedTable is one that the first step uses without seeing the second's write, although their jobs overlap.
func missedTable(story []Step, read, write int) string {
	r := story[read]
	w := story[write]
	committed := commitOf(story, write)
	overlaps := slices.ContainsFunc(story[write:], func(s Step) bool { return s.try == r.try && s.Kind != "ack" })
	if !r.ran() || committed < snapshotOf(story, read) || !overlaps {
		return ""
	}
	for _, table := range w.changedTables() {
		short := strings.ToLower(strings.Trim(table[strings.LastIndex(table, ".")+1:], `"`))
		if regexp.MustCompile(`\b` + regexp.QuoteMeta(short) + `\b`).MatchString(r.statement.Shape) {
			return table
		}
	}
	return ""
}

// ran says that a step is a statement of the user's that has been answered.
func (s Step) ran() bool { return s.Kind == "sql" && !s.Ledger && s.reply.Tag != "" }

// commitOf is where the changes of a user's statement are committed, or -1.
func commitOf(story []Step, i int) int {
	if !story[i].ran() {
		return -1
	}
	return whereCommitted(story, i)
}

// snapshotOf is where a statement has looked: from REPEATABLE READ on, that is its transaction's first.
func snapshotOf(story []Step, i int) int {
	tx := story[i].tx
	if tx == nil || !isolation.MatchString(tx.begin.Text) {
		return i
	}
	return slices.IndexFunc(story, func(s Step) bool { return s.tx == tx && s.Kind == "sql" })
}

// findDouble looks for the last effect that one input has had twice.
func findDouble(story []Step) *Conflict {
	for second, b := range slices.Backward(story) {
		for first, a := range story[:second] {
			isSame := a.input == b.input && a.input > 0 && a.try != b.try && a.Kind == b.Kind
			switch {
			case !isSame:
			case a.Kind == "sql" && a.statement.Shape == b.statement.Shape:
				if commitOf(story, first) >= 0 && commitOf(story, second) >= 0 {
					return conflict(first, second,
						"steps %d and %d both write to "+escaped(b.changedTables()[0])+", for the same cause")
				}
			case a.wentOut() && b.wentOut() && a.site() == b.site():
				return conflict(first, second, "steps %d and %d both go out, for the same cause")
			}
		}
	}
	return nil
}

func (s Step) wentOut() bool {
	return (s.Kind == "call" || s.Kind == "publish") && s.Fault != Crash && s.Fault != Error
}

// findOverwrite looks for a row that an earlier input has changed after a later one.
func findOverwrite(story []Step) *Conflict {
	for second, b := range story {
		for first, a := range story[:second] {
			if a.input <= b.input || b.input == 0 || commitOf(story, first) < 0 || commitOf(story, second) < 0 {
				continue
			}
			for _, change := range b.reply.Changes {
				wrote := func(earlier wire.Change) bool { return earlier.Table == change.Table && earlier.New == change.Old }
				if change.Old != "" && slices.ContainsFunc(a.reply.Changes, wrote) {
					return conflict(first, second,
						"the row of "+escaped(change.Table)+" that step %d writes is changed by step %d, for an older message")
				}
			}
		}
	}
	return nil
}
