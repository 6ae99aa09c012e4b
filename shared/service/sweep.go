package service

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// To sweep is to take forgotten users' messages off the bus. No transaction can include that. So the one that
// forgets a user, or erases a late message, asks for a sweep, and a worker tries until it has succeeded.

func (d Definition) askForSweep(ctx context.Context, tx *sql.Tx, user string) error {
	if len(d.PersonalTopics) == 0 {
		return nil
	}
	return postgres.Exec(ctx, tx, `INSERT INTO outbox_sweeps (subject) VALUES ($1)`, user)
}

func (s *Service) sweepWhenAsked(ctx context.Context) error {
	pause := limits.Poll
	for ctx.Err() == nil {
		wait.Pause(ctx, pause, nil)
		err := s.sweepAllAsked(ctx)
		if err == nil || ctx.Err() != nil {
			pause = limits.Poll
			continue
		}
		s.Log.Warn("cannot take a forgotten user's messages off the bus; trying again", "error", err)
		pause = min(2*pause, limits.LongestLockRetry) // on JetStream, each try reads a whole stream
	}
	return nil
}

func (s *Service) sweepAllAsked(ctx context.Context) error {
	for {
		users, err := postgres.Select[string](ctx, s.DB,
			`SELECT subject FROM outbox_sweeps ORDER BY number LIMIT $1`, limits.BatchMessages)
		if err != nil || len(users) == 0 {
			return err
		}
		if _, err := s.sweep(ctx, users); err != nil {
			return err
		}
	}
}

// swept counts the messages that a sweep has found.
type swept struct{ erased, unread int64 }

// sweep meets what has been asked for these users so far.
func (s *Service) sweep(ctx context.Context, users []string) (swept, error) {
	asked, err := postgres.Select[int64](ctx, s.DB,
		`SELECT number FROM outbox_sweeps WHERE subject = ANY ($1)`, postgres.List(users))
	if err != nil {
		return swept{}, err
	}
	var total swept
	for _, topic := range s.definition.PersonalTopics {
		done, err := s.sweepTopic(ctx, topic, users)
		if err != nil {
			return swept{}, fmt.Errorf("sweep %s: %w", topic, err)
		}
		total.erased += done.erased
		total.unread += done.unread
	}
	return total, postgres.Exec(ctx, s.DB, `DELETE FROM outbox_sweeps WHERE number = ANY ($1)`, postgres.List(asked))
}

func (s *Service) sweepTopic(ctx context.Context, topic string, users []string) (swept, error) {
	found := map[int64]string{} // the user, by position
	err := s.Bus.Find(ctx, topic, users, func(position int64, payload []byte) {
		if user := s.subjectOf(topic, payload); slices.Contains(users, user) {
			found[position] = user
		}
	})
	if err != nil || len(found) == 0 {
		return swept{}, err
	}
	all := len(found)
	if err := s.spareUnread(ctx, topic, found); err != nil {
		return swept{}, err
	}
	done := swept{erased: int64(len(found)), unread: int64(all - len(found))}
	if len(found) == 0 {
		return done, nil
	}
	positions := slices.Sorted(maps.Keys(found))
	if err := s.Bus.Erase(ctx, topic, positions); err != nil {
		return swept{}, err
	}
	return done, noteSwept(ctx, s.DB, topic, positions[0])
}

func (s *Service) subjectOf(topic string, payload []byte) string {
	if s.Ledger != nil {
		return s.Ledger.SubjectOf(topic, payload)
	}
	e, _ := events.Parse(payload) // the service's own are sound
	return events.CanonicalSubject(e.Subject)
}

// spareUnread takes out of found what another group has yet to read, if only this service has forgotten its user.
func (s *Service) spareUnread(ctx context.Context, topic string, found map[int64]string) error {
	if s.definition.announcesForgetting() {
		return nil
	}
	announced, err := s.findAnnounced(ctx, slices.Compact(slices.Sorted(maps.Values(found))))
	if err != nil {
		return err
	}
	acked, err := s.Bus.Acked(ctx, topic)
	if err != nil {
		return err
	}
	delete(acked, s.Name)
	for _, until := range acked {
		maps.DeleteFunc(found, func(position int64, user string) bool { return position > until && announced[user] == 0 })
	}
	return nil
}

// explainUnswept tells the operator what has been done, and what has not.
func (s *Service) explainUnswept(ctx context.Context, user string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	return problem.Conflict(fmt.Sprintf("%s is erased from the database of %s, but the bus has failed: %s. "+
		"The service keeps trying; run this again to see whether it has succeeded",
		user, s.Name, text.Short(err.Error(), 300)))
}
