package service

import (
	"context"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/problem"
)

// settleDoubts takes the operator's word that some doubtful items are about the user.
// It returns the other items, and how many messages it has erased from the bus.
func (s *Service) settleDoubts(ctx context.Context, user string, chosen []int64) (kept []int64, erased int64, _ error) {
	items, err := s.doubtful(ctx, user)
	if err != nil {
		return nil, 0, err
	}
	for _, number := range chosen {
		if !slices.ContainsFunc(items, func(item ledger.DoubtfulItem) bool { return item.Number == number }) {
			return nil, 0, problem.Invalid(fmt.Sprintf(
				"item %d is not one of this user's doubtful items; forget without --item lists them", number))
		}
	}
	for _, item := range items {
		if !slices.Contains(chosen, item.Number) {
			kept = append(kept, item.Number)
			continue
		}
		copies, err := s.attribute(ctx, user, item)
		if err != nil {
			return nil, 0, err
		}
		erased += copies
	}
	return kept, erased, nil
}

func (s *Service) doubtful(ctx context.Context, user string) ([]ledger.DoubtfulItem, error) {
	if s.Ledger == nil {
		return nil, nil
	}
	return s.Ledger.Doubtful(ctx, ledger.AnyType, user)
}

// attribute erases an item's copies on the bus, and leaves the item to be erased with the user's other messages.
// The bus goes first, because only the item's bytes can find those copies.
func (s *Service) attribute(ctx context.Context, user string, item ledger.DoubtfulItem) (erased int64, _ error) {
	topic := s.onBus(item.Topic, nil)
	copies, err := s.Bus.Copies(ctx, topic.name, item.Payload)
	if err != nil {
		return 0, topic.explain(ctx, "search", err)
	}
	if len(copies) > 0 {
		if err := s.Bus.Erase(ctx, topic.name, copies); err != nil {
			return 0, topic.explain(ctx, "erase from", err)
		}
	}
	return int64(len(copies)), s.Ledger.Attribute(ctx, item.Number, user)
}
