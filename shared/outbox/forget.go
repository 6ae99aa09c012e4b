package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// Topics says what Forget takes of a subject's messages.
type Topics struct {
	Personal []string // their messages are deleted, sent or not
	Kept     []string // their timers stay, unlike those of any other topic
}

// Forget deletes a subject's personal messages and its timers, and says how many.
// If the forwarder is publishing one of them, it waits for that. So after the commit, none is on its way to the broker.
func Forget(ctx context.Context, tx *sql.Tx, subject string, topics Topics) (int64, error) {
	subject = events.CanonicalSubject(subject)
	// The timers go first: one that is firing is in the outbox by the next statement.
	timers, err := postgres.One[int64](ctx, tx, `
		WITH gone AS (
			DELETE FROM outbox_timers WHERE subject = $1 AND topic <> ALL (coalesce($2::text[], '{}')) RETURNING 1
		) SELECT count(*) FROM gone`, subject, postgres.List(topics.Kept))
	if err != nil {
		return 0, err
	}
	numbers, err := about(ctx, tx, subject)
	if err != nil || len(numbers) == 0 {
		return timers, err
	}
	messages, err := postgres.One[int64](ctx, tx, `
		WITH gone AS (
			DELETE FROM outbox WHERE number = ANY ($3) AND topic = ANY ($2) RETURNING number
		), resends AS (
			DELETE FROM outbox_resends WHERE number = ANY (ARRAY(TABLE gone))
		), refused AS (
			DELETE FROM outbox_set_aside WHERE number = ANY (ARRAY(TABLE gone))
		), lost AS (
			DELETE FROM outbox_lost WHERE number = ANY (ARRAY(TABLE gone))
		), noted AS (
			INSERT INTO outbox_forgotten SELECT $1 WHERE EXISTS (TABLE gone) ON CONFLICT DO NOTHING
		)
		SELECT count(*) FROM gone`,
		subject, postgres.List(topics.Personal), postgres.List(numbers))
	return timers + messages, err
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
