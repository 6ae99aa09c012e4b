package service

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// doubt is a parked item that nobody can read, and that mentions the user.
type doubt struct {
	ledger.DoubtfulItem
	topic string
}

// settleDoubts takes the operator's word that some doubtful items are about the user, and reports the others.
func (f *forgetting) settleDoubts(ctx context.Context, topics []string, chosen []int64) error {
	doubts, err := f.findDoubts(ctx, topics)
	if err != nil {
		return err
	}
	for _, item := range chosen {
		if !slices.ContainsFunc(doubts, func(d doubt) bool { return d.Number == item }) {
			return problem.Invalid(fmt.Sprintf(
				"item %d is not one of this user's doubtful items; forget without --item lists them", item))
		}
	}
	for _, d := range doubts {
		if !slices.Contains(chosen, d.Number) {
			f.result.Doubtful = append(f.result.Doubtful, d.Number)
			continue
		}
		if err := f.attribute(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

func (f *forgetting) findDoubts(ctx context.Context, topics []string) ([]doubt, error) {
	if f.Ledger == nil {
		return nil, nil
	}
	var doubts []doubt
	for _, topic := range topics {
		items, err := f.Ledger.Doubtful(ctx, topic, f.user)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			doubts = append(doubts, doubt{DoubtfulItem: item, topic: topic})
		}
	}
	return doubts, nil
}

// attribute erases an item's copies on the bus, and leaves the item to be erased with the user's other messages.
// The bus goes first, because only the item's bytes can find those copies.
func (f *forgetting) attribute(ctx context.Context, d doubt) error {
	copies := erasure{
		busTopic: f.onBus(d.topic, f.read),
		user:     f.user,
		isAbout: func(payload []byte) bool {
			kept := payload[:min(len(payload), limits.MessageBytes)] // the ledger keeps no more
			return bytes.Equal(kept, d.Payload)
		},
	}
	erased, err := copies.erase(ctx)
	if err != nil {
		return err
	}
	f.result.BusMessages += erased
	return f.Ledger.Attribute(ctx, d.Number, f.user)
}
