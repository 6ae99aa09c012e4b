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
		SELECT user_id, type, coalesce(cause_id, cause_key, ''), amount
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
	if r.move.from != "" {
		if err := r.move.check(&report, s.streams); err != nil {
			return report, err
		}
	}

	for i := range r.users {
		r.checkUser(&report, s, i)
	}
	for _, id := range slices.Sorted(maps.Keys(s.streams)) {
		report.add("other", id, "an account of nobody who registered", nil, s.streams[id])
	}
	for _, item := range s.parked {
		report.add("other", "", "a healthy message was parked: "+item, nil, nil)
	}
	return report, nil
}

// checkUser takes the user's stream out of what is stored, so that only those of nobody are left.
func (r *run) checkUser(report *Report, s stored, user int) {
	h := &r.users[user]
	report.Retries += h.retries
	report.Spends += len(h.spends)

	registered := h.id.Load()
	if registered == nil {
		report.add("other", email(user), "the registration was refused", h.told, nil)
		return
	}
	id := *registered

	if s.users[email(user)] != id {
		report.add("lost", id, "an accepted registration is not stored", h.told, nil)
	}
	if s.members != nil && !s.members[id] && len(s.streams[id]) > 0 {
		report.add("lost", id, "the user has an account, but members@1 has no row", h.told, nil)
	}
	report.checkAccount(id, h, s.streams[id], s.balances[id], max(50, r.move.before[id]))
	delete(s.streams, id)
}

func (r *Report) checkAccount(id string, h *history, stream []storedEvent, balance, welcome int64) {
	violation := func(kind, what string) { r.add(kind, id, what, h.told, stream) }
	compare := func(what string, stored, told int64) {
		difference := fmt.Sprintf("%s: %d stored, %d promised", what, stored, told)
		switch {
		case stored < told:
			violation("lost", difference)
		case stored > told:
			violation("doubled", difference)
		}
	}

	var granted, sum int64
	spent := map[string]int64{}
	for _, e := range stream {
		if e.Type == "granted" {
			granted += e.Amount
			sum += e.Amount
			continue
		}
		spent[e.Cause] += e.Amount
		sum -= e.Amount
		if sum < 0 {
			violation("other", "the account was overdrawn")
		}
	}

	compare("the welcome bonus", granted, welcome)
	for key, told := range h.spends {
		compare(key, spent[key], told)
		delete(spent, key)
	}
	if len(spent) > 0 {
		violation("other", "a spend that nobody asked for")
	}
	if balance != sum {
		violation("other", fmt.Sprintf("the balance is %d, but the events give %d", balance, sum))
	}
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
