package chaos

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// The checker reads the tables itself. It uses none of the services' rules,
// and not their audit.

// Violation is a difference between what a client was told and what is stored.
type Violation struct {
	Kind    string   `json:"kind"` // lost, doubled or other
	User    string   `json:"user"`
	What    string   `json:"what"`
	History []string `json:"history"`
}

type storedEvent struct {
	User, Type, Cause string
	Amount            int64
	WasPutBack        bool
}

type stored struct {
	users    map[string]string // ids by email
	streams  map[string][]storedEvent
	balances map[string]int64
	parked   []string
	members  map[string]bool // only in the event variant
}

func (r *run) read(ctx context.Context) (stored, error) {
	s := stored{users: map[string]string{}, streams: map[string][]storedEvent{}, balances: map[string]int64{}}
	registration, err := r.DB(ctx, stack.Registration)
	if err != nil {
		return s, err
	}
	bonus, err := r.DB(ctx, stack.Bonus)
	if err != nil {
		return s, err
	}

	type user struct{ Email, ID string }
	err = postgres.Each(ctx, registration, func(u user) { s.users[u.Email] = u.ID }, `SELECT email, id FROM users`)
	if err != nil {
		return s, err
	}
	if err := s.readAccounts(ctx, bonus); err != nil {
		return s, err
	}

	if r.Variant == variant.Event {
		s.members = map[string]bool{}
		err := postgres.Each(ctx, bonus, func(user string) { s.members[user] = true }, `SELECT user_id FROM members_v1`)
		if err != nil {
			return s, err
		}
	}

	s.parked, err = postgres.Select[string](ctx, bonus, `SELECT consumer || ': ' || reason FROM ledger_parked`)
	return s, err
}

func (s *stored) readAccounts(ctx context.Context, bonus *sql.DB) error {
	err := postgres.Each(ctx, bonus, func(e storedEvent) { s.streams[e.User] = append(s.streams[e.User], e) }, `
		SELECT user_id, type, coalesce(cause_id, cause_key, ''), amount, false
		FROM account_events ORDER BY user_id, version`)
	if err != nil {
		return err
	}

	type balance struct {
		User   string
		Amount int64
	}
	return postgres.Each(ctx, bonus, func(b balance) { s.balances[b.User] = b.Amount },
		`SELECT user_id, balance FROM balances`)
}

func (r *run) check(ctx context.Context) (Report, error) {
	report := Report{Variant: r.Variant, Users: len(r.users), Faults: r.fired, Violations: []Violation{}}
	for _, fault := range []process.Fault{process.LoseAck, process.Duplicate, process.Reorder, process.Lose} {
		if count := r.Fired(fault); count > 0 {
			report.Faults[string(fault)] = count
		}
	}

	s, err := r.read(ctx)
	if err != nil {
		return report, err
	}
	if err := r.readBus(ctx); err != nil {
		return report, err
	}
	if r.move.from != "" {
		if err := r.move.check(&report, s.streams); err != nil {
			return report, err
		}
	}

	r.checkUsers(&report, s)
	for _, item := range s.parked {
		report.add("other", "", "a healthy message was parked: "+item, nil, nil)
	}
	report.Unrecoverable.Messages = r.past.messagesGone
	report.OldestBackup = int(r.past.oldestBackup.Seconds())
	err = r.checkRecoveries(ctx, &report)
	return report, err
}

func (r *run) checkUsers(report *Report, s stored) {
	r.past.nameSpends(s.streams)
	promised := r.past.promisesByUser()
	var checked []string
	for user := range r.users {
		h := &r.users[user]
		report.Retries += h.retries
		report.Spends += len(h.spends)

		id := h.id.Load()
		if id == nil {
			report.add("other", email(user), "the registration was refused", h.told, nil)
			continue
		}
		if s.users[email(user)] != *id && !r.past.usersGone[*id] {
			report.add("lost", *id, "an accepted registration is not stored", h.told, nil)
		}
		r.checkUser(report, s, *id, h, promised[*id])
		checked = append(checked, *id)
	}

	// The clients of these got no answer, and their next try made another user.
	for _, id := range without(r.past.knownOnlyToOthers(), checked) {
		r.checkUser(report, s, id, &history{}, promised[id])
		checked = append(checked, id)
	}
	for _, id := range without(slices.Sorted(maps.Keys(s.streams)), checked) {
		report.add("other", id, "an account of nobody who registered", nil, s.streams[id])
	}
}

func (r *run) checkUser(report *Report, s stored, id string, h *history, promised promises) {
	promised.spends = h.spends
	promised.welcome = max(50, r.move.before[id])
	if r.past.usersGone[id] && !r.past.bus.users[id] {
		report.Unrecoverable.Users++
		promised.welcome = 0
	}

	if s.members != nil && !s.members[id] && len(s.streams[id]) > 0 {
		report.add("lost", id, "the user has an account, but members@1 has no row", h.told, nil)
	}
	report.checkAccount(id, h.told, s.streams[id], s.balances[id], promised)
}

func (r *Report) checkAccount(id string, told []string, stream []storedEvent, balance int64, promised promises) {
	violation := func(kind, what string) { r.add(kind, id, what, told, stream) }
	compare := func(what string, stored, promised int64) {
		difference := fmt.Sprintf("%s: %d stored, %d promised", what, stored, promised)
		switch {
		case stored < promised:
			violation("lost", difference)
		case stored > promised:
			violation("doubled", difference)
		}
	}

	t := total(stream)
	if t.wasOverdrawn {
		violation("other", "the account was overdrawn")
	}
	compare("the welcome bonus", t.granted, promised.welcome)
	for key, amount := range promised.spends {
		if promised.excused[key] && amount > 0 && t.spent[key] == 0 {
			r.Unrecoverable.Spends++
		} else {
			compare(key, t.spent[key], amount)
		}
		delete(t.spent, key)
	}
	if len(t.spent) > 0 {
		violation("other", "a spend that nobody asked for")
	}
	if t.spends < promised.announced {
		violation("other", fmt.Sprintf("spends: %d stored, %d on the bus", t.spends, promised.announced))
	}
	if balance != t.sum {
		violation("other", fmt.Sprintf("the balance is %d, but the events give %d", balance, t.sum))
	}
}

type totals struct {
	granted, sum int64
	spent        map[string]int64 // by key
	spends       int
	wasOverdrawn bool
}

// total lets a spend that was put back come before its grant, which is read again only afterwards.
func total(stream []storedEvent) totals {
	t := totals{spent: map[string]int64{}}
	for _, e := range stream {
		if e.Type == "granted" {
			t.granted += e.Amount
			t.sum += e.Amount
			continue
		}
		t.spent[e.Cause] += e.Amount
		t.spends++
		t.sum -= e.Amount
		if t.sum < 0 && !e.WasPutBack {
			t.wasOverdrawn = true
		}
	}
	t.wasOverdrawn = t.wasOverdrawn || t.sum < 0
	return t
}

func (r *Report) add(kind, user, what string, told []string, stream []storedEvent) {
	switch kind {
	case "lost":
		r.Lost++
	case "doubled":
		r.Doubled++
	default:
		r.Other++
	}

	history := slices.Clone(told)
	for _, e := range stream {
		history = append(history, fmt.Sprintf("stored: %s %d, caused by %s", e.Type, e.Amount, e.Cause))
	}
	if len(r.Violations) < limits.Listed {
		r.Violations = append(r.Violations, Violation{Kind: kind, User: user, What: what, History: history})
	}
}
