package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// Forget deletes the messages of one topic that are about a subject, and says how many.
// It waits a bounded time for those that have yet to be sent. It drops the subject's timers, of any topic.
//
// also, unless nil, runs in the same transaction: there the caller deletes its own data.
// Its error undoes it all, except that sql.ErrNoRows says "I know no such subject",
// and does not count if the subject has been forgotten before.
func (o *Outbox) Forget(ctx context.Context, topic, subject string, also func(*sql.Tx) error) (int64, error) {
	subject = events.CanonicalSubject(subject)
	var erased int64
	err := retention.Await(ctx, func() (obstacle string, err error) {
		err = pgtx.RunLocked(ctx, o.db, noResends, func(tx *sql.Tx) error {
			obstacle, err = unsentAbout(ctx, tx, topic, subject)
			if err != nil || obstacle != "" {
				return err
			}
			erased, err = forget(ctx, tx, topic, subject, also)
			return err
		})
		return obstacle, err
	})
	return erased, err
}

// AwaitSent waits a bounded time until the publisher has taken a topic's messages about a subject.
func (o *Outbox) AwaitSent(ctx context.Context, topic, subject string) error {
	return retention.Await(ctx, func() (string, error) {
		return unsentAbout(ctx, o.db, topic, events.CanonicalSubject(subject))
	})
}

// about finds the rows of the messages about a subject. Releases up to 682f410 wrote
// the column in lower case, so the message itself has the last word.
func about(ctx context.Context, q postgres.Querier, subject string) (numbers []int64, _ error) {
	type row struct {
		Number  int64
		Subject string
		Payload []byte
	}
	err := postgres.Each(ctx, q, func(r row) {
		e, _ := events.Parse(r.Payload) // beside an error, it returns what was sound
		if events.CanonicalSubject(cmp.Or(e.Subject, r.Subject)) == subject {
			numbers = append(numbers, r.Number)
		}
	}, `SELECT number, subject, payload FROM outbox WHERE subject IN ($1, $2)`, subject, strings.ToLower(subject))
	return numbers, err
}

func unsentAbout(ctx context.Context, q postgres.Querier, topic, subject string) (obstacle string, err error) {
	numbers, err := about(ctx, q, subject)
	if err != nil {
		return "", err
	}
	unsent, err := postgres.One[bool](ctx, q, `
		SELECT EXISTS (SELECT FROM outbox o WHERE number = ANY ($1) AND topic = $2 AND `+waitsForBus+`)`,
		postgres.List(numbers), topic)
	if err != nil || !unsent {
		return "", err
	}
	return "the bus has yet to take a message about this user", nil
}

func forget(ctx context.Context, tx *sql.Tx, topic, subject string, also func(*sql.Tx) error) (int64, error) {
	if also != nil {
		err := also(tx)
		if errors.Is(err, sql.ErrNoRows) { // a second run finishes on the bus what the first began
			_, err = postgres.One[bool](ctx, tx, `SELECT true FROM outbox_forgotten WHERE subject = $1`, subject)
		}
		if err != nil {
			return 0, problem.IfNoRows(err, "no user "+text.Short(subject, 80))
		}
	}
	numbers, err := about(ctx, tx, subject)
	if err != nil {
		return 0, err
	}
	return postgres.One[int64](ctx, tx, `
		WITH gone AS (
			DELETE FROM outbox WHERE number = ANY ($4) AND topic = $2 RETURNING number
		), refused AS (
			DELETE FROM outbox_set_aside WHERE number IN (TABLE gone)
		), timers AS (
			DELETE FROM outbox_timers WHERE subject = $1 RETURNING number
		), noted AS (
			INSERT INTO outbox_forgotten SELECT $1 WHERE $3 OR EXISTS (TABLE gone) ON CONFLICT DO NOTHING
		)
		SELECT (SELECT count(*) FROM gone) + (SELECT count(*) FROM timers)`,
		subject, topic, also != nil, postgres.List(numbers))
}
