package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
)

// compare notes what the bus knows and the database lacks, and closes the service if there is any.
func (s *Service) compare(ctx context.Context, d doubt) error {
	err := s.findLosses(ctx, d)
	return errors.Join(err, s.decide(ctx))
}

func (s *Service) findLosses(ctx context.Context, d doubt) error {
	if err := s.findOwnLosses(ctx, d); err != nil {
		return err
	}
	for _, topic := range s.readTopics() {
		if err := s.compareTopic(ctx, topic, d); err != nil {
			return fmt.Errorf("compare positions in %s: %w", topic, err)
		}
	}
	return s.sweepIfRestored(ctx)
}

func askingBus(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, limits.RequestTime)
}

func (s *Service) findOwnLosses(ctx context.Context, d doubt) error {
	if err := s.Outbox.CheckBus(ctx); err != nil {
		return err
	}
	for _, topic := range s.definition.publishedTopics() {
		search := outbox.Search{Topic: topic, Personal: slices.Contains(s.definition.PersonalTopics, topic)}
		if topic == events.UserForgottenType { // see returnForgets
			search.Source = events.RegistrationSource
		}
		var err error
		search.NeededUntil, err = s.neededUntil(ctx, search, d)
		if err != nil {
			return err
		}
		if err := s.Outbox.FindLost(ctx, search); err != nil {
			return err
		}
	}
	return nil
}

// neededUntil says up to where an absent message, for which the outbox cannot account, is a loss.
// A crash can leave a copy of a batch that it cannot account for either, so that takes a doubt.
func (s *Service) neededUntil(ctx context.Context, search outbox.Search, d doubt) (position int64, _ error) {
	_, isPutBack := s.definition.ownEvent(search.Topic)
	isSuspect := d == replaced || d == restarted && !s.definition.StaysOpen
	switch {
	case !isPutBack || !isSuspect:
		return 0, nil
	case d == replaced && !search.Personal: // a personal one may have been swept
		return math.MaxInt64, nil
	}
	ctx, cancel := askingBus(ctx)
	defer cancel()
	return s.Bus.Pruned(ctx, search.Topic)
}

// comparison is one look at a topic that the service reads.
type comparison struct {
	*Service
	topic  string
	doubt  doubt
	ours   position
	theirs bus.Progress
}

func (s *Service) compareTopic(ctx context.Context, topic string, d doubt) error {
	ctx, cancel := askingBus(ctx)
	defer cancel()
	c := comparison{Service: s, topic: topic, doubt: d}
	var err error
	c.ours, err = readPosition(ctx, s.DB, topic)
	if err != nil {
		return err
	}
	c.theirs, err = s.Bus.Progress(ctx, s.Name, topic)
	if err != nil {
		return err
	}
	isSameBus, err := c.busHasWhatWasRead(ctx)
	if err != nil {
		return err
	}
	if !isSameBus {
		return c.followOtherBus(ctx)
	}

	if err := s.lookForHoles(ctx, s.DB, topic, c.theirs.Acked); err != nil { // no catch-up will bring those
		return err
	}
	c.ours, err = readPosition(ctx, s.DB, topic) // again, so that it holds every batch that theirs has an ack for
	if err != nil {
		return err
	}
	if err := c.compareAcks(ctx); err != nil {
		return err
	}
	if c.ours.Position == 0 && c.theirs.Acked == 0 {
		return s.noteNeverRead(ctx, topic)
	}
	return c.endFinishedRewind(ctx)
}

// compareAcks notes a gap if there is one, and moves the position up to the acks.
func (c comparison) compareAcks(ctx context.Context) error {
	isSuspect := c.doubt == restarted || c.doubt == replaced
	if !isSuspect && !c.ours.HasUnseen && c.ours.SuspectUntil == 0 && c.theirs.Acked <= c.ours.Position {
		return nil
	}
	if isSuspect {
		c.ours.SuspectUntil = max(c.ours.SuspectUntil, c.theirs.Read)
		c.ours.TrustsAcks = false
	}
	g, err := c.findGap(ctx)
	if err != nil {
		return err
	}
	if c.theirs.Acked >= c.ours.SuspectUntil || c.theirs.Backlog == 0 { // no ack from before the doubt is still hidden
		c.ours.SuspectUntil = 0
	}
	return postgres.InTx(ctx, c.DB, func(tx *sql.Tx) error {
		if g.isWaiting() {
			if err := noteGap(ctx, tx, g); err != nil {
				return err
			}
		}
		return postgres.Exec(ctx, tx, `
			INSERT INTO ledger_positions AS p (topic, position, suspect_until) VALUES ($1, $2, $3)
			ON CONFLICT (topic) DO UPDATE SET position = greatest(p.position, $2),
				suspect_until = $3, unseen = p.unseen - multirange(int8range(0, $2, '[]'))`,
			c.topic, c.theirs.Acked, c.ours.SuspectUntil)
	})
}

// findGap returns an empty one if the database lacks only messages that were erased or have expired.
func (c comparison) findGap(ctx context.Context) (gap, error) {
	type run struct{ After, Until int64 }
	runs, err := postgres.Select[run](ctx, c.DB, `
		SELECT lower(run) - 1, upper(run) - 1
		FROM ledger_positions, unnest(unseen * multirange(int8range(0, $2, '[]'))) AS run WHERE topic = $1 ORDER BY 1`,
		c.topic, min(c.theirs.Acked, c.ours.SuspectUntil))
	if err != nil {
		return gap{}, err
	}
	isBehind := c.ours.isBehind(c.theirs.Acked)
	if isBehind {
		runs = append(runs, run{After: c.ours.Position, Until: c.theirs.Acked})
	}
	for _, r := range runs {
		there, err := c.Bus.Read(ctx, c.topic, r.After, r.Until)
		if err != nil {
			return gap{}, err
		}
		if len(there) > 0 {
			return c.gapAfter(ctx, r.After)
		}
	}
	if !isBehind {
		return c.findGapPastPending(ctx)
	}
	pruned, err := c.Bus.Pruned(ctx, c.topic)
	if err != nil || pruned <= c.ours.Position && c.doubt != replaced {
		return gap{}, err
	}
	return c.gapAfter(ctx, c.ours.Position)
}

// findGapPastPending is for JetStream, where one message without an ack hides the later acks from Acked.
// If the group has been handed more after the database's position than is pending, it has acked some of that.
func (c comparison) findGapPastPending(ctx context.Context) (gap, error) {
	isSuspect := c.doubt == restarted || c.doubt == replaced
	if !isSuspect || c.theirs.Read-c.ours.Position <= c.theirs.Pending {
		return gap{}, nil
	}
	there, err := c.Bus.Read(ctx, c.topic, c.ours.Position, c.theirs.Read) // some may have been erased
	if err != nil || int64(len(there)) <= c.theirs.Pending {
		return gap{}, err
	}
	return c.gapAfter(ctx, c.ours.Position)
}

// gapAfter is foreign if no service has met the database, and it has read nothing: it is empty, and no backup.
// The gap takes in all that the lost database was handed: on JetStream, acks may lie beyond a message that has none.
func (c comparison) gapAfter(ctx context.Context, after int64) (g gap, err error) {
	g = gap{Topic: c.topic, Reread: after, Until: max(c.theirs.Acked, c.ours.SuspectUntil)}
	if c.doubt == unmet {
		g.IsForeign, err = postgres.One[bool](ctx, c.DB, `SELECT NOT EXISTS (SELECT FROM ledger_receipts)`)
	}
	return g, err
}

// endFinishedRewind leaves one alone that is only just starting.
func (c comparison) endFinishedRewind(ctx context.Context) error {
	if c.ours.RewindUntil == 0 || c.theirs.Acked < c.ours.RewindUntil {
		return nil
	}
	return postgres.Exec(ctx, c.DB, `
		UPDATE ledger_positions SET rewind_until = 0 FROM ledger_operations o
		WHERE topic = $1 AND rewind = $2 AND o.id = rewind AND o.at < now() - interval '1 minute'`,
		c.topic, c.ours.Rewind.ID)
}

// noteNeverRead tells a service that has yet to read a topic that its start is gone.
func (s *Service) noteNeverRead(ctx context.Context, topic string) error {
	pruned, err := s.Bus.Pruned(ctx, topic)
	if err != nil || pruned == 0 {
		return err
	}
	isNews, err := postgres.Changed(ctx, s.DB, `
		INSERT INTO ledger_gone AS t (topic, never_read) VALUES ($1, $2)
		ON CONFLICT (topic) DO UPDATE SET never_read = $2 WHERE t.never_read < $2`, topic, pruned)
	if err != nil {
		return err
	}
	if isNews {
		s.Log.Warn("the bus has pruned the start of this topic, so this service will not get those messages; "+
			"their sender may be able to resend them", "topic", topic, "pruned", pruned)
	}
	return nil
}
