package explore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Rule is what must be true once a schedule is over and every message is acked:
// SQL or Go finds something out, and that must equal Want.
//
// With neither, the default rule applies: the tables, the published messages and
// the calls are as if each message had been handled once, alone, in some order.
type Rule struct {
	Says string // the rule in words, for the story

	// SQL is a query. Its rows are compared as lines, with ", " between the columns.
	// It can also read explore.published (topic, id, payload, data), explore.calls (call)
	// and explore.answers (request, status, body).
	// What is committed to shared/outbox counts as published, unless the subject has a Background.
	SQL string
	Go  func(context.Context, State) (found string, err error)

	// Want is what must be found. Leave it empty to look for violations, of which there must be none.
	Want string

	// Ignore names what the default rule leaves out, such as a random token: "table", "table.column" or
	// "*.column". New UUIDs, the present time, serial numbers and the ledger's tables need no mention.
	Ignore []string

	// MayPark lets a Ledger park a message. Otherwise that fails the schedule.
	MayPark bool
}

// State is what a schedule has left behind.
type State struct {
	DB        *sql.DB
	Published []Published // in the order of publishing, repeats too
	Calls     []string    // from Process.Call, likewise
	Answers   []Answer    // to the Requests, likewise
}

// Published is a message that a process has published.
type Published struct {
	Topic string
	*message.Message
}

func (r Rule) isDefault() bool { return r.SQL == "" && r.Go == nil }

func (r Rule) check(messages int) error {
	switch {
	case r.SQL != "" && r.Go != nil:
		return errors.New("the rule has both SQL and Go; give one")
	case r.isDefault() && r.Want != "":
		return errors.New("the rule has a Want, but neither SQL nor Go to find it")
	case !r.isDefault() && len(r.Ignore) > 0:
		return errors.New("only the default rule reads Ignore, and this rule has SQL or Go")
	case r.isDefault() && messages > mostOrdered:
		return fmt.Errorf("the default rule tries every order, so it takes at most %d messages; "+
			"use fewer, or write a rule", mostOrdered)
	}
	return nil
}

// judge holds the state that a run has left against the rule.
func (r *run) judge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, limits.RequestTime)
	defer cancel()

	rule := r.search.Rule
	if r.search.Ledger != nil && !rule.MayPark {
		parked, err := findParked(ctx, r.db.Pool)
		if err != nil {
			return err
		}
		if parked != nil {
			r.diagnosis = parked
			return nil
		}
	}

	state, err := r.storeOutside(ctx)
	if err != nil {
		return err
	}
	if rule.isDefault() {
		return r.search.usual.judge(ctx, r)
	}
	return r.judgeByOwnRule(ctx, state)
}

func (r *run) judgeByOwnRule(ctx context.Context, state State) error {
	rule := r.search.Rule
	faultless := r.schedule.token() == undisturbed
	found, err := rule.find(ctx, state)
	switch {
	case err == nil:
		r.expected = tidy(rule.Want)
		r.found = tidy(found)
		if faultless && r.expected == "" && r.found != "" {
			r.hint = "The rule has no Want, so whatever it finds counts as a violation."
		}
	case faultless || ctx.Err() != nil:
		return fmt.Errorf("check the rule: %w", err)
	default: // it works with no fault, so this schedule has left something that it did not expect
		says := "The rule cannot be checked on what this schedule has left: " + err.Error()
		r.diagnosis = diagnosed(ConfusesRule, says).withDetail(err.Error())
	}
	return nil
}

func (r Rule) find(ctx context.Context, state State) (found string, err error) {
	if r.Go == nil {
		return queryText(ctx, state.DB, r.SQL)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panics%s: %v", at(findCaller()), cause)
		}
	}()
	return r.Go(ctx, state)
}

// tidy lets a Want be indented, as Go source is.
func tidy(lines string) string {
	var kept []string
	for line := range strings.Lines(lines) {
		line = strings.TrimSpace(line)
		if line != "" {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

// storeOutside lets SQL see the published messages and the calls.
func (r *run) storeOutside(ctx context.Context) (State, error) {
	published, err := r.published(ctx)
	if err != nil {
		return State{}, err
	}
	state := State{DB: r.db.Pool, Published: published, Calls: r.outside.calls, Answers: r.outside.answers}
	if len(r.search.Requests) > 0 {
		r.db.Touch(answersTable)
		if err := storeAnswers(ctx, state); err != nil {
			return State{}, err
		}
	}
	if len(state.Published) == 0 && len(state.Calls) == 0 {
		return state, nil
	}

	r.db.Touch(publishedTable)
	r.db.Touch(callsTable)
	var topics, ids, payloads, data []string
	for _, p := range published {
		topics = append(topics, p.Topic)
		ids = append(ids, idOf(p.Message))
		payloads = append(payloads, string(p.Payload))
		data = append(data, dataOf(p.Message))
	}
	err = postgres.Exec(ctx, r.db.Pool, `
		WITH calls AS (INSERT INTO explore.calls SELECT unnest($1::text[]))
		INSERT INTO explore.published SELECT * FROM unnest($2::text[], $3::text[], $4::text[], $5::text[])`,
		postgres.Array(state.Calls, asText),
		postgres.Array(topics, asText),
		postgres.Array(ids, asText),
		postgres.Array(payloads, asText),
		postgres.Array(data, asText))
	return state, err
}

func storeAnswers(ctx context.Context, state State) error {
	return postgres.Exec(ctx, state.DB, `
		INSERT INTO explore.answers SELECT * FROM unnest($1::int[], $2::int[], $3::text[])`,
		postgres.Array(state.Answers, func(a Answer) int64 { return int64(a.Request) }),
		postgres.Array(state.Answers, func(a Answer) int64 { return int64(a.Status) }),
		postgres.Array(state.Answers, func(a Answer) string { return asText(a.Body) }))
}

// asText writes in hex what a text column cannot hold.
func asText(s string) string {
	if strings.ToValidUTF8(s, "") != s || strings.ContainsRune(s, 0) {
		return fmt.Sprintf(`\x%x`, s)
	}
	return s
}

func queryText(ctx context.Context, db *sql.DB, query string) (string, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return "", err
	}

	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return "", err
		}
		lines = append(lines, rowText(values))
	}
	return strings.Join(lines, "\n"), rows.Err()
}

func rowText(values []sql.NullString) string {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = "NULL"
		if value.Valid {
			cells[i] = value.String
		}
	}
	return cmp.Or(strings.TrimSpace(strings.Join(cells, ", ")), "(an empty row)")
}
