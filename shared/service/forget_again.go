package service

import (
	"context"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// If the bus and registration have both lost a user.forgotten, the person is back, and only its readers know better.
// So a reader puts its copies on a bus that lacks them. Registration finds them there, and erases again.

func (s *Service) returnForgets(ctx context.Context) error {
	users, err := postgres.Select[string](ctx, s.DB, `SELECT DISTINCT subject FROM ledger_forgotten`)
	if err != nil || len(users) == 0 {
		return err
	}
	onBus, err := s.findAnnounced(ctx, users)
	if err != nil {
		return err
	}
	lacking := slices.DeleteFunc(users, func(user string) bool { return onBus[user] > 0 })
	for page := range slices.Chunk(lacking, limits.BatchMessages) {
		if err := s.returnForgetsOf(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

// returnForgetsOf passes over a user who was forgotten here alone, by a command: there is no event about them.
func (s *Service) returnForgetsOf(ctx context.Context, users []string) error {
	type kept struct {
		ID      string
		Payload []byte
	}
	var copies []*message.Message
	add := func(k kept) { copies = append(copies, message.NewMessage(k.ID, k.Payload)) }
	err := postgres.Each(ctx, s.DB, add, `
		SELECT i.id, payload FROM ledger_inbox i
		JOIN ledger_receipts r ON (r.id, r.source, r.inbox) = (i.id, i.source, number) AND consumer = 'forget@1'
		WHERE subject = ANY ($1) AND topic = $2`, postgres.List(users), events.UserForgottenType)
	if err != nil || len(copies) == 0 {
		return err
	}
	return s.Bus.Publish(events.UserForgottenType, copies...)
}
