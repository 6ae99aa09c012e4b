// Package narrate says what a transaction of the services did, in the words of
// the lesson: "+50, balance 100". It reads that from the transaction's own rows,
// and does not believe what a handler returns.
package narrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
)

// Ask runs a query inside the open transaction, and returns its one value.
type Ask = func(query string) (string, error)

// Line is one thing that has happened.
type Line struct {
	Text string
	About
}

// About says whom and what an observation concerns, as far as that is known.
type About struct {
	User     string          `json:"user,omitzero"`
	Message  string          `json:"message,omitzero"` // its id
	Granted  int64           `json:"granted,omitzero"`
	Decision ledger.Decision `json:"decision,omitzero"` // of the contract that grants
}

// AboutMessage finds the user in a message of any version, also in one that bonus cannot read.
func AboutMessage(payload []byte) About {
	e, _ := events.Parse(payload) // of one that is refused, it keeps what it could read
	var data struct {
		UserID string `json:"user_id"`
		Member struct{ ID string }
	}
	_ = json.Unmarshal(e.Data, &data)
	return About{User: strings.ToLower(strings.TrimSpace(cmp.Or(data.UserID, data.Member.ID))), Message: e.ID}
}

// ours is true of the rows that the open transaction has inserted outside any savepoint.
const ours = `xmin = pg_current_xact_id()::xid`

// Registration tells of a transaction that has saved a user.
func Registration(ask Ask) ([]Line, error) {
	said, err := ask(`
		SELECT 'commits the user' || CASE
			WHEN EXISTS (SELECT FROM outbox WHERE ` + ours + `) THEN ', with a message in the outbox'
			ELSE ', with no message'
		END`)
	return []Line{{Text: said}}, err
}

type decision struct {
	Consumer, ID, Subject, Reason string
	Effect                        ledger.EffectKind
	Decision                      ledger.Decision
	Called                        bool
}

type grant struct {
	Cause, User string
	Amount      int64
}

type written struct {
	Decisions []decision
	Grants    []grant
	Balances  map[string]int64 // before the transaction, by user
}

// oursAtAnyDepth also holds under a handler's savepoint: a row that can be seen, and whose writer has not ended.
const oursAtAnyDepth = `CASE WHEN age(xmin) > 0 THEN false
	ELSE pg_xact_status((pg_current_xact_id()::text::bigint - age(xmin))::text::xid8) = 'in progress' END`

const writtenQuery = `
	WITH decisions AS (
		SELECT e.number, consumer, id, subject, reason, effect, decision,
		       EXISTS (SELECT FROM ledger_intents WHERE inbox = e.inbox AND state = 'sent') AS called
		FROM ledger_evidence e
		JOIN ledger_inbox i ON i.number = e.inbox
		JOIN ledger_contracts ON name = consumer
		WHERE e.` + ours + `
	), grants AS (
		SELECT version, cause_id AS cause, user_id::text AS user, amount FROM account_events
		WHERE ` + oursAtAnyDepth + ` AND type = 'granted'
	), before AS (
		SELECT user_id, sum(CASE type WHEN 'granted' THEN amount ELSE -amount END) FROM account_events
		WHERE NOT ` + oursAtAnyDepth + `
		AND user_id::text IN (SELECT subject FROM decisions UNION SELECT "user" FROM grants)
		GROUP BY user_id
	)
	SELECT json_build_object(
		'decisions', (SELECT json_agg(decisions ORDER BY number) FROM decisions),
		'grants', (SELECT json_agg(grants ORDER BY version) FROM grants),
		'balances', (SELECT json_object_agg(user_id, sum) FROM before))`

// Decisions tells of a transaction of the ledger: one line for each row of evidence.
func Decisions(ask Ask) (lines []Line, _ error) {
	encoded, err := ask(writtenQuery)
	if err != nil {
		return nil, err
	}
	var w written
	if err := json.Unmarshal([]byte(encoded), &w); err != nil {
		return nil, err
	}
	if w.Balances == nil {
		w.Balances = map[string]int64{}
	}

	for i, d := range w.Decisions {
		line := Line{Text: tellOfOther(d)}
		if d.Effect == ledger.LocalEffect {
			line = w.tell(d, w.Decisions[i+1:])
		}
		if slices.ContainsFunc(w.Decisions, func(other decision) bool { return other.ID != d.ID }) {
			line.Text = ShortID(d.ID) + ": " + line.Text
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// tellOfOther is for a contract that grants nothing.
func tellOfOther(d decision) string {
	switch {
	case d.Decision == ledger.ManualDecision:
		return "parks the call: " + Why(d.Decision, d.Reason)
	case d.Decision.Parks():
		return d.Consumer + " parks it: " + Why(d.Decision, d.Reason)
	case d.Decision != ledger.Recorded:
		return d.Consumer + " skips it: " + Why(d.Decision, d.Reason)
	case d.Effect == ledger.ProjectionEffect:
		return d.Consumer + " adds a row"
	case d.Called:
		return "notes that the call was made"
	}
	return "notes that it owes a call"
}

func (w *written) tell(d decision, later []decision) Line {
	line := Line{About: About{User: d.Subject, Message: d.ID, Decision: d.Decision}}
	if d.Decision.Parks() {
		line.Text = "parks the message: " + Why(d.Decision, d.Reason)
		return line
	}

	line.Granted = w.takeGrants(d, later)
	w.Balances[d.Subject] += line.Granted
	line.Text = fmt.Sprintf("+%d, balance %d", line.Granted, w.Balances[d.Subject])
	switch {
	case line.Granted > 0:
	case d.Decision == ledger.Recorded:
		line.Text += ": the handler says that it granted, but it did not"
	default:
		line.Text += ": " + Why(d.Decision, d.Reason)
	}
	return line
}

// takeGrants adds up what a delivery granted.
// If its id comes again in the transaction, the last delivery gets what is left.
func (w *written) takeGrants(d decision, later []decision) (sum int64) {
	most := len(w.Grants)
	if slices.ContainsFunc(later, func(l decision) bool { return l.ID == d.ID && l.Effect == d.Effect }) {
		most = 0
		if d.Decision == ledger.Recorded {
			most = 1
		}
	}

	w.Grants = slices.DeleteFunc(w.Grants, func(g grant) bool {
		taken := most > 0 && g.Cause == d.ID && g.User == d.Subject
		if taken {
			most--
			sum += g.Amount
		}
		return taken
	})
	return sum
}

// Why explains a decision. reason is the one in its evidence, which the usual decisions leave empty.
func Why(d ledger.Decision, reason string) string {
	if d == ledger.ManualDecision {
		return "it may have gone out, so a person must decide"
	}
	return cmp.Or(reason, map[ledger.Decision]string{
		ledger.Recorded:       "the handler did its work",
		ledger.Suppressed:     "this id has a receipt",
		ledger.AlreadyPresent: "the handler finds it done",
	}[d])
}

// ShortID writes a UUID by its end, which is where time-ordered ones differ. A short id stays whole.
func ShortID(id string) string {
	letters := []rune(id)
	if len(letters) > 12 {
		letters = letters[len(letters)-4:]
	}
	return "#" + text.Printable(string(letters))
}
