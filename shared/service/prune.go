package service

import (
	"context"
	"slices"

	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// prune removes what is old from each place where the service keeps messages or answers.
func (s *Service) prune(ctx context.Context, p retention.Prune, progress web.Progress) (retention.Pruned, error) {
	steps := []retention.Step{s.compareBeforePrune}
	if own := s.definition.Prune; own != nil {
		steps = append(steps, func(ctx context.Context, run *retention.Run) error { return own(ctx, s.DB, run) })
	}
	if s.Ledger != nil {
		steps = append(steps, s.Ledger.Prune, s.pruneReadTopics)
	}
	steps = append(steps, s.Outbox.Prune, s.prunePublishedTopics, idempotency.Prune(s.DB))
	return retention.Job(s.DB, s.Record, steps...)(ctx, p, progress)
}

// compareBeforePrune finds a loss while the messages that show it, and that mend it, are still there.
func (s *Service) compareBeforePrune(ctx context.Context, _ *retention.Run) error {
	err := s.compareNow(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return problem.Conflict("cannot prune without comparing the database with the bus: " +
		text.Short(err.Error(), 300) + "; it is safe to run this again")
}

func (s *Service) pruneReadTopics(ctx context.Context, run *retention.Run) error {
	topics, err := s.Ledger.Topics(ctx)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		status, err := s.askBus(ctx, topic)
		if err != nil {
			return err
		}
		if status.gap {
			run.Spared[topic] = "this database has a gap, and needs them"
		}
		if err := s.onBus(topic, topics).prune(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) prunePublishedTopics(ctx context.Context, run *retention.Run) error {
	topics, err := s.Outbox.Topics(ctx)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if err := s.onBus(topic, nil).prune(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// onBus is a topic from which messages are to be removed. If it is among those that
// the service reads, the service counts as its reader even before it has joined.
func (s *Service) onBus(topic string, read []string) busTopic {
	t := busTopic{bus: s.Bus, name: topic}
	if slices.Contains(read, topic) {
		t.group = s.Name
	}
	return t
}
