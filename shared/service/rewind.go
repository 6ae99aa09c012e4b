package service

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// rewind has the bus deliver every topic again from its start.
func (s *Service) rewind(ctx context.Context, r ledger.Rewind) (ledger.Rewound, error) {
	topics, err := s.rewindable(ctx)
	if err != nil {
		return ledger.Rewound{}, err
	}
	detail := strings.Join(topics, ", ")
	if r.WithoutPruned {
		detail += ", without what was pruned"
	}
	op, err := r.Begin("rewind", detail)
	if err != nil {
		return ledger.Rewound{}, err
	}
	if err := s.compareNow(ctx); err != nil { // while the acks still show a gap
		return ledger.Rewound{}, err
	}
	if err := s.markRewind(ctx, topics, op); err != nil {
		return ledger.Rewound{}, err
	}

	result := ledger.Rewound{Operation: op}
	var lacking []string
	for _, topic := range topics {
		pruned, needed, err := s.rewindTopic(ctx, topic, r.WithoutPruned)
		switch {
		case err != nil:
			return result, err
		case needed > 0:
			lacking = append(lacking, text.Count(needed, "message")+" of "+topic)
		case pruned > 0:
			result.Gone = append(result.Gone, "the bus has pruned the first "+text.Count(pruned, "message")+" of "+topic)
		}
	}
	if err := s.decide(ctx); err != nil {
		return result, err
	}
	if len(lacking) > 0 {
		return result, problem.Conflict("the gap stays: the bus has pruned " + strings.Join(lacking, " and ") +
			" that this database lacks. What is left is being read again. " +
			"Restore a newer backup, or have the senders resend and then run rewind --without-pruned --reason TEXT")
	}
	return result, nil
}

// rewindable returns the topics to rewind, unless a contract would then act twice.
func (s *Service) rewindable(ctx context.Context) ([]string, error) {
	contract, err := s.unguardedContract(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	if contract != "" {
		return nil, problem.Conflict("rewind refused: " + contract + " checks no receipts, " +
			"so it would act on every message again; if it is gone for good, retire it")
	}
	return s.Ledger.Topics(ctx)
}

// markRewind notes up to where messages will come because of this operation.
func (s *Service) markRewind(ctx context.Context, topics []string, op operation.Operation) error {
	return postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error {
		for _, topic := range topics {
			progress, err := s.Bus.Progress(ctx, s.Name, topic)
			if err != nil {
				return err
			}
			err = postgres.Exec(ctx, tx, `
				INSERT INTO ledger_positions AS p (topic, rewind, rewind_until) VALUES ($1, $2, $3)
				ON CONFLICT (topic) DO UPDATE SET rewind = $2, rewind_until = greatest(p.position, $3)`,
				topic, op.ID, progress.Read)
			if err != nil {
				return err
			}
		}
		return s.Record(ctx, tx, op)
	})
}

// rewindTopic ends the topic's gap, unless that needs pruned messages, or the service is reading it anyway.
// The gap ends last, so that a crash before then leaves it reported.
func (s *Service) rewindTopic(ctx context.Context, topic string, withoutPruned bool) (pruned, needed int64, err error) {
	if err := s.Bus.Rewind(ctx, s.Name, topic); err != nil {
		return 0, 0, err
	}
	pruned, err = s.Bus.Pruned(ctx, topic)
	if err != nil {
		return 0, 0, err
	}
	st, l, err := s.readStandingAndLosses(ctx, s.DB)
	if err != nil {
		return 0, 0, err
	}
	i := slices.IndexFunc(l.gaps, func(g gap) bool { return g.Topic == topic })
	if i < 0 {
		return pruned, 0, nil
	}
	g := l.gaps[i]
	needed = g.Pruned + max(0, min(pruned, g.Until)-g.Reread)
	if !withoutPruned && (needed > 0 || st.CatchingUp) {
		return pruned, needed, nil
	}
	return pruned, 0, endGap(ctx, s.DB, topic)
}
