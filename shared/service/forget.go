package service

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

// A service forgets a user when it reads user.forgotten, or when an operator runs its forget command.
// Either way, one transaction erases them from the database. sweep.go then takes their messages off the bus.

// announcesForgetting is true of the service that owns the users. It sends user.forgotten, and the others read it.
func (d Definition) announcesForgetting() bool {
	return slices.ContainsFunc(d.Publishes, func(m Message) bool { return m.Type == events.UserForgottenType })
}

func (d Definition) forgetHelp() string {
	if d.announcesForgetting() {
		return "Erase a person's data in every service. Their bare id stays."
	}
	return "Erase a person's data in this service only. Their bare id stays."
}

// contracts are the definition's own, and the one that reads user.forgotten.
func (d Definition) contracts() []ledger.Consumer {
	if d.Forget == nil || d.announcesForgetting() && len(d.Contracts) == 0 {
		return d.Contracts
	}
	return append(slices.Clone(d.Contracts), ledger.Forgetting{
		Owner:  "the " + d.Name + " team",
		Erase:  d.erase,
		Keep:   d.KeptTopics,
		OnLate: d.askForSweep,
	})
}

// erase deletes all that the database has about a user, outside the ledger.
// It returns sql.ErrNoRows if that is nothing.
func (d Definition) erase(ctx context.Context, tx *sql.Tx, user string) (rows int64, _ error) {
	own, unknown := d.Forget(ctx, tx, user)
	if unknown != nil && !errors.Is(unknown, sql.ErrNoRows) {
		return 0, unknown
	}
	answers, err := idempotency.Forget(ctx, tx, user)
	if err != nil {
		return 0, err
	}
	sent, err := outbox.Forget(ctx, tx, user, outbox.Topics{Personal: d.PersonalTopics, Kept: d.KeptTopics})
	if err != nil {
		return 0, err
	}
	if err := d.askForSweep(ctx, tx, user); err != nil {
		return 0, err
	}
	rows = own + answers + sent
	if rows == 0 {
		return 0, unknown
	}
	return rows, nil
}

// forget is the operator's command. Run again, it erases what is left, and says anew who has read the event.
func (s *Service) forget(ctx context.Context, r retention.Forget, _ web.Progress) (retention.Forgotten, error) {
	user, op, err := r.Begin()
	if err != nil {
		return retention.Forgotten{}, err
	}
	result := retention.Forgotten{User: user}
	result.Doubtful, result.BusMessages, err = s.settleDoubts(ctx, user, r.Items)
	if err != nil {
		return retention.Forgotten{}, err
	}
	result.Rows, err = s.eraseOnCommand(ctx, user, op)
	if err != nil {
		return retention.Forgotten{}, err
	}

	done, err := s.sweep(ctx, []string{user})
	if err != nil {
		return retention.Forgotten{}, s.explainUnswept(ctx, user, err)
	}
	result.BusMessages += done.erased
	result.Unread = done.unread
	if !s.definition.announcesForgetting() {
		return result, nil
	}
	s.Outbox.Wake()
	result.Groups, result.Unsent, err = s.awaitReaders(ctx, user)
	if err != nil {
		return retention.Forgotten{}, s.explainUnswept(ctx, user, err)
	}
	return result, nil
}

func (s *Service) eraseOnCommand(ctx context.Context, user string, op operation.Operation) (int64, error) {
	var rows int64
	erase := func(tx *sql.Tx) (err error) {
		if err := s.Record(ctx, tx, op); err != nil {
			return err
		}
		rows, err = s.definition.erase(ctx, tx, user)
		return err
	}
	if s.Ledger != nil {
		messages, err := s.Ledger.Forget(ctx, ledger.AnyType, user, erase)
		return rows + messages, err
	}
	err := pgtx.RunPatiently(ctx, s.DB, "", "the user's rows", erase)
	return rows, problem.IfNoRows(err, "no user "+user)
}
