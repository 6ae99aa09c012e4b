package story

import (
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/explore"
)

// This file decides which of the explorer's steps get a row.

const spend = "spend"

// rowsOf leaves out BEGIN and the ledger's bookkeeping, and tells a grant's statements as one step.
func (s Setting) rowsOf(steps []explore.Step) (all rows) {
	preparing := map[int][]string{} // by try: the SQL that has led up to a grant
	steps = s.joinQueueWork(steps)
	for i, raw := range steps {
		uneventful := raw.Fault == "" && raw.WaitsFor == "" && raw.Error == ""
		switch {
		case uneventful && (isRoutine(raw) || all.endsBookkeeping(raw)):
			continue
		case uneventful && isGrant(raw) && len(raw.Changes) == 0:
			preparing[raw.Try] = append(preparing[raw.Try], WithNames(raw.Text))
			continue
		}

		r := &row{Step: s.Word(steps[:i], raw), raw: raw}
		if isGrant(raw) {
			r.SQL = slices.Concat(preparing[raw.Try], r.SQL)
			delete(preparing, raw.Try)
		}
		all = append(all, r)
		if spent := spendIn(raw); spent != nil {
			all = append(all, spent)
		}
	}
	return all
}

// joinQueueWork makes what the ledger does from its queue a part of the latest delivery.
func (s Setting) joinQueueWork(steps []explore.Step) []explore.Step {
	steps = slices.Clone(steps)
	var delivery explore.Step
	for i, step := range steps {
		if step.Kind == "receive" {
			delivery = step
		}
		if step.Input == 0 && s.Messages != nil {
			steps[i].Input = delivery.Input
			steps[i].Try = delivery.Try
		}
	}
	return steps
}

// endsBookkeeping says that the ledger ends a transaction of which no statement has a row.
func (all rows) endsBookkeeping(s explore.Step) bool {
	before := all.last(func(r *row) bool { return r.Consumer == s.Consumer })
	return s.Ledger && (s.Kind == "commit" || s.Kind == "rollback") && before.Kind != "sql"
}

func isRoutine(s explore.Step) bool {
	isBookkeeping := s.Ledger && s.Kind == "sql" && !s.Resumed && !isReceipt(s) && parking(s) == nil
	return s.Kind == "begin" || s.Kind == "done" || isBookkeeping
}

// spendIn is a row for the purchase that a check makes as soon as a grant is committed, or nil.
func spendIn(s explore.Step) *row {
	for _, c := range s.Changes {
		if c.Table == "account_events" && c.New.Get("type") == "spent" {
			said := fmt.Sprintf("meanwhile, %s spends the %s", userIn(c.New), c.New.Get("amount"))
			return &row{Step: Step{Consumer: s.Consumer, Kind: spend, Text: said, Result: "balance 0"}, raw: s}
		}
	}
	return nil
}

// helperFiles hold code that a handler calls or is called by. A story names no line of theirs.
var helperFiles = []string{
	grantFile,
	"exercises/subjects.go",
	"exercises/check_outbox.go",
	"plugs/plugs.go",
	"outbox/add.go",
}

const grantFile = "bonus/grant.go"

// isOwn says that a step is written in the handler's own code.
func isOwn(s explore.Step) bool {
	return !s.Ledger && !slices.Contains(helperFiles, s.File)
}

// isGrant is true of the statements of bonus.AddGrant, and of a webhook's call of add_grant.
func isGrant(s explore.Step) bool {
	return s.Kind == "sql" && (s.File == grantFile || strings.Contains(strings.ToLower(s.Text), "add_grant("))
}

func isReceipt(s explore.Step) bool {
	return s.Ledger && s.Command == "INSERT" && len(s.Tables) > 0 && s.Tables[0] == "ledger_receipts"
}

// parking is the row with which a step parks a message, or nil.
func parking(s explore.Step) explore.Row { return inserted(s, "ledger_parked") }

// inserted is the first row that a step has inserted into one of some tables, or nil.
func inserted(s explore.Step, tables ...string) explore.Row {
	for _, c := range s.Changes {
		if c.Old == nil && slices.Contains(tables, c.Table) {
			return c.New
		}
	}
	return nil
}

// balanceTables are those in which the stories' handlers keep what users have.
var balanceTables = []string{"account_events", "balances", "grants", "balance_copies"}

// payee is the user whose balance a statement has changed, or "".
func payee(s explore.Step) string {
	for _, c := range s.Changes {
		if s.Kind == "sql" && slices.Contains(balanceTables, c.Table) {
			return userIn(c.New)
		}
	}
	return ""
}

func userIn(r explore.Row) string { return WithNames(r.Get("user_id")) }
