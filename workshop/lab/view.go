package lab

import (
	"context"
	"slices"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/stack"
)

// The lanes are read from their databases, so that they stay true while a service is down.

type view struct {
	board
	Lanes []laneView `json:"lanes"`
}

type laneView struct {
	Label   string          `json:"label"`
	Variant variant.Variant `json:"variant"`
	Running []string        `json:"running"`
	Users   int             `json:"users"`
	Unsent  int64           `json:"unsent"`
	Backlog int64           `json:"backlog"`
	Total   int64           `json:"total"`
	Parked  []string        `json:"parked"`
	Journal []stack.Entry   `json:"journal"`
}

const shownEntries, shownUsers, shownParked = 120, 20, 20

func (l *lab) view(ctx context.Context) (view, error) {
	v := view{board: l.look(), Lanes: []laneView{}}
	for _, lane := range v.lanes {
		lv, err := lane.view(ctx)
		if err != nil && l.look().Generation != v.Generation {
			return l.view(ctx) // the lanes were replaced under us
		}
		if err != nil {
			return v, err
		}
		v.Lanes = append(v.Lanes, lv)
	}
	return v, nil
}

func (l *lane) view(ctx context.Context) (laneView, error) {
	v := laneView{Label: l.label, Variant: l.Variant, Running: append([]string{}, l.Running()...)}
	users, err := l.everyone(ctx)
	if err != nil {
		return v, err
	}
	v.Users = len(users)
	unsent, err := column[int64](ctx, l, stack.Registration, `SELECT count(*) FROM outbox WHERE unsent`)
	if err != nil {
		return v, err
	}
	progress, err := l.Bus.Progress(ctx, stack.Bonus, l.Topic())
	if err != nil {
		return v, err
	}
	total, err := column[int64](ctx, l, stack.Bonus, `SELECT coalesce(sum(balance), 0) FROM balances`)
	if err != nil {
		return v, err
	}
	v.Unsent, v.Backlog, v.Total = unsent[0], progress.Backlog, total[0]
	v.Parked, err = column[string](ctx, l, stack.Bonus, `
		SELECT string_agg(consumer, ', ' ORDER BY consumer) || ': ' || decision || ': ' || reason FROM ledger_parked
		WHERE state = 'open' GROUP BY inbox, decision, reason ORDER BY inbox DESC, 1`)
	v.Parked = v.Parked[:min(len(v.Parked), shownParked)]
	journal, _ := l.Since(0)
	v.Journal = journal[max(0, len(journal)-shownEntries):]
	return v, err
}

func column[T int64 | string](ctx context.Context, l *lane, database, query string) ([]T, error) {
	db, err := l.DB(ctx, database)
	if err != nil {
		return nil, err
	}
	return postgres.Select[T](ctx, db, query)
}

// everyone is whoever has registered or has an account, oldest first.
func (l *lane) everyone(ctx context.Context) ([]string, error) {
	registered, err := column[string](ctx, l, stack.Registration, `SELECT id FROM users`)
	if err != nil {
		return nil, err
	}
	granted, err := column[string](ctx, l, stack.Bonus, `SELECT user_id FROM balances`)
	return slices.Compact(slices.Sorted(slices.Values(append(registered, granted...)))), err
}

// explanation is why one user's balance is what it is.
type explanation struct {
	User     string               `json:"user"`
	Balance  int64                `json:"balance"`
	InTable  bool                 `json:"in_table"` // users_who_received_bonus
	Events   []bonus.AccountEvent `json:"events"`
	Evidence []ledger.Evidence    `json:"evidence"`
}

func (l *lane) explain(ctx context.Context) ([]explanation, error) {
	if err := l.need(stack.Bonus); err != nil {
		return nil, problem.Conflict(err.Error())
	}
	users, err := l.everyone(ctx)
	if err != nil {
		return nil, err
	}
	inTable, err := column[string](ctx, l, stack.Bonus, `SELECT user_id FROM users_who_received_bonus`)
	if err != nil {
		return nil, err
	}
	all := []explanation{}
	for _, user := range users[max(0, len(users)-shownUsers):] {
		e := explanation{User: user, InTable: slices.Contains(inTable, user)}
		if e.Balance, err = l.Balance(ctx, user); err != nil {
			return nil, err
		}
		e.Events, _ = web.All[bonus.AccountEvent](ctx, l.Client(stack.Bonus), "/accounts/"+user+"/events", nil) // none without an account
		if e.Evidence, err = l.Evidence(ctx, user); err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
}
