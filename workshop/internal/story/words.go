package story

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/text"
)

// Word puts one step into plain words, given the steps before it. It has no number yet.
func (s Setting) Word(before []explore.Step, raw explore.Step) Step {
	step := Step{Consumer: raw.Consumer, Kind: raw.Kind}
	step.Text, step.Result = s.deed(before, raw)
	if raw.Kind == "sql" {
		step.SQL = []string{WithNames(raw.Text)}
	}
	if isOwn(raw) {
		step.File = raw.File
		step.Line = raw.Line
	}
	if raw.Fault != "" {
		step.Mark = Fault
	}

	switch {
	case raw.Fault == explore.Crash:
		step.Text = "CRASHES before it " + step.Text
		step.Result = "it restarts, with no memory"
	case raw.Fault == explore.Error:
		step.Result = "FAILS: " + cmp.Or(raw.Result, "the connection breaks")
	case raw.Fault == explore.LostReply:
		step.Result = "SUCCEEDS, but the connection breaks and it reports an error"
	case raw.WaitsFor != "":
		step.Result = "WAITS for " + raw.WaitsFor + "'s transaction to end"
	case raw.Error != "":
		step.Result = "FAILS: " + raw.Error
	case raw.Resumed:
		step.Text = "goes on, and " + step.Text
	}
	step.Text = tidy(step.Text)
	step.Result = tidy(step.Result)
	return step
}

var longID = regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{8}([0-9a-f]{4})\b`)

// tidy writes a user by name, and any other UUID by its end.
func tidy(said string) string {
	return text.Short(longID.ReplaceAllString(WithNames(said), "#$2"), 200)
}

// deed is what a consumer does, and what comes of it if nothing goes wrong.
func (s Setting) deed(before []explore.Step, raw explore.Step) (does, result string) {
	switch raw.Kind {
	case "receive":
		return s.arrival(before, raw), ""
	case "start":
		if s.Messages == nil {
			return "gets ann's request to register", ""
		}
		return "takes the message from the queue in which the ledger has kept it", ""
	case "begin":
		return "begins a transaction", ""
	case "commit":
		return "commits", ""
	case "rollback":
		return "rolls back", ""
	case "publish":
		return "publishes the event on the bus", ""
	case "call":
		return "tells ann that she is registered", ""
	case "ack":
		return "acks the message", ""
	case "error":
		return "returns an error", raw.Result
	}
	return statement(raw)
}

func (s Setting) arrival(before []explore.Step, raw explore.Step) string {
	says := s.Messages[raw.Input-1].Says
	said := "gets “" + says + "”"
	isSame := func(b explore.Step) bool { return b.Kind == "receive" && s.Messages[b.Input-1].Says == says }
	isRedelivery := slices.ContainsFunc(before, func(b explore.Step) bool { return b.Input == raw.Input })
	if slices.ContainsFunc(before, isSame) {
		said += " again"
	}

	switch {
	case raw.Fault == explore.Reorder:
		said += ", out of order"
	case raw.Fault == explore.Later:
		said += ", 400 days later"
	case raw.Fault == "" && isRedelivery:
		return said + ", since it was not acked"
	}
	if raw.NewID || !isRedelivery && slices.ContainsFunc(before, isSame) {
		said += ", under a new id"
	}
	return said
}

func statement(s explore.Step) (does, result string) {
	switch {
	case isReceipt(s) && inserted(s, "ledger_receipts") == nil:
		return "looks for a receipt for this message id", "it has one"
	case isReceipt(s):
		return "stores a receipt for this message id", "the id is new"
	case parking(s) != nil:
		return "parks the message", parking(s).Get("reason")
	case s.Ledger:
		return "writes to the ledger", ""
	case inserted(s, "account_events", "grants") != nil:
		return grant(s)
	case isGrant(s):
		return "grants", ""
	case slices.Contains(s.Tables, "outbox") && s.Command == "INSERT":
		return "puts the event into the outbox", ""
	case slices.Contains(s.Tables, "users") && s.Command == "INSERT":
		return "saves ann", ""
	case len(s.Changes) > 0:
		return change(s.Changes[0]), ""
	}
	return withoutChange(s)
}

func grant(s explore.Step) (does, result string) {
	granted := inserted(s, "account_events", "grants")
	does = fmt.Sprintf("grants %s %s", userIn(granted), granted.Get("amount"))
	if i := slices.IndexFunc(s.Changes, func(c explore.Change) bool { return c.Table == "balances" }); i >= 0 {
		result = "balance " + s.Changes[i].New.Get("balance")
	}
	return does, result
}

func change(c explore.Change) string {
	switch {
	case c.Old == nil && c.New == nil:
		return "empties " + c.Table
	case c.Old == nil:
		return "adds " + values(c.New) + " to " + c.Table
	case c.New == nil:
		return "deletes " + values(c.Old) + " from " + c.Table
	}

	var changed []string
	for _, cell := range c.New {
		if old := c.Old.Get(cell.Column); old != cell.Value {
			changed = append(changed, fmt.Sprintf("%s from %s to %s", cell.Column, cmp.Or(old, "nothing"), cell.Value))
		}
	}
	if changed == nil {
		return "writes " + values(c.New) + " to " + c.Table + ", which holds that already"
	}
	return "changes " + strings.Join(changed, " and ") + " in " + c.Table
}

func values(r explore.Row) string {
	if len(r) == 1 {
		return "“" + r[0].Value + "”"
	}
	var cells []string
	for _, cell := range r {
		cells = append(cells, cell.Column+" "+cell.Value)
	}
	return "(" + strings.Join(cells, ", ") + ")"
}

// withoutChange is for a statement that has changed no row, or has yet to run.
func withoutChange(s explore.Step) (does, result string) {
	tables := strings.Join(s.Tables, " and ")
	switch {
	case tables == "":
	case s.Command == "SELECT" && s.Rows == 0:
		return "looks in " + tables, "finds nothing"
	case s.Command == "SELECT":
		return "looks in " + tables, "finds " + s.Result
	case s.Fault == explore.Crash && s.Command != "SELECT":
		return "writes to " + s.Tables[0], ""
	case s.Command == "INSERT":
		return "tries to add a row to " + s.Tables[0], "nothing is written"
	case s.Command == "UPDATE" || s.Command == "DELETE":
		return "tries to change " + s.Tables[0], "no row matches"
	}
	return "runs " + text.Short(tidy(s.Text), 60), s.Result
}
