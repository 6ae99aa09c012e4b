package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/position"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// A stamp, in a message's metadata, says which outbox has sent it, from which row, and when that row was made.
// The time matters, because a restored database gives out the same numbers again.

// stampOfRow is SQL about a row of outbox. readStamp is its inverse.
const stampOfRow = `concat_ws(' ', (TABLE outbox_sender), number, (extract(epoch FROM created_at) * 1e6)::bigint)`

type stamp struct {
	sender          string
	number, created int64 // in microseconds
}

func readStamp(msg *message.Message) (s stamp, found bool) {
	if _, err := fmt.Sscan(msg.Metadata[position.StampKey], &s.sender, &s.number, &s.created); err != nil {
		return stamp{}, false
	}
	return s, true
}

// own is a message on the bus that this outbox has sent. Its stamp is zero if another service has returned it.
type own struct {
	stamp
	events.Envelope
	position int64
	payload  []byte
}

func (m own) subject() string { return events.CanonicalSubject(m.Subject) }

// storeLost adds to the outbox those of a page's messages that it has sent and lacks.
func storeLost(ctx context.Context, tx *sql.Tx, search Search, page map[int64]*message.Message) error {
	if len(page) == 0 {
		return nil
	}
	suspects, err := withoutTheirRows(ctx, tx, search, page)
	if err != nil || len(suspects) == 0 {
		return err
	}
	suspects, err = withoutCopies(ctx, tx, search.Topic, suspects)
	if err != nil {
		return err
	}

	stored := placed{topic: search.Topic}
	for _, m := range suspects {
		numbers, err := storeUnlessRemoved(ctx, tx, search, m)
		if err != nil {
			return err
		}
		for _, number := range numbers {
			stored.add(number, m.position, m.ID)
		}
	}
	if len(stored.numbers) == 0 {
		return nil
	}
	return stored.record(ctx, tx)
}

// withoutTheirRows returns, in order, this outbox's messages whose stamps name rows that it lacks.
func withoutTheirRows(
	ctx context.Context, tx *sql.Tx, search Search, page map[int64]*message.Message,
) (suspects []own, _ error) {
	sender, err := postgres.One[string](ctx, tx, `TABLE outbox_sender`)
	if err != nil {
		return nil, err
	}
	var ours []own
	for _, at := range slices.Sorted(maps.Keys(page)) {
		s, isStamped := readStamp(page[at])
		if s.sender == sender || !isStamped && search.Source != "" {
			ours = append(ours, own{stamp: s, position: at, payload: page[at].Payload})
		}
	}
	add := func(i int) {
		m := ours[i]
		var unsound error
		m.Envelope, unsound = events.Parse(m.payload)
		if unsound == nil && (m.sender != "" || m.Source == search.Source) {
			suspects = append(suspects, m)
		}
	}
	err = postgres.Each(ctx, tx, add, `
		SELECT n - 1 FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY AS m (row_number, created, n)
		WHERE (SELECT extract(epoch FROM created_at) * 1e6 = created FROM outbox WHERE number = row_number) IS NOT TRUE
		ORDER BY n`,
		postgres.Array(ours, func(m own) int64 { return m.number }),
		postgres.Array(ours, func(m own) int64 { return m.created }))
	return suspects, err
}

// withoutCopies leaves out what the database has in another row: a message that is on the bus twice,
// a timer that fires again, or a request that its client has repeated before the loss was noticed.
func withoutCopies(ctx context.Context, tx *sql.Tx, topic string, suspects []own) ([]own, error) {
	var subjects []string
	since := suspects[0].created
	for _, m := range suspects {
		subjects = append(subjects, m.subject(), strings.ToLower(m.Subject)) // as releases up to 682f410 wrote it
		since = min(since, m.created)
	}
	type row struct {
		Payload []byte
		WasLost bool
	}
	ids := map[string]bool{}
	requests := map[string]bool{}
	note := func(r row) {
		e, _ := events.Parse(r.Payload) // beside an error, it returns what was sound
		ids[e.ID] = true
		if e.RequestID != "" && !r.WasLost { // a lost request may have sent several messages
			requests[e.RequestID] = true
		}
	}
	err := postgres.Each(ctx, tx, note, `
		SELECT payload, (SELECT true FROM outbox_lost WHERE number = o.number) IS NOT NULL
		FROM outbox o WHERE subject = ANY ($2) AND topic = $1 AND created_at >= $3
		UNION ALL SELECT payload, false FROM outbox_timers WHERE subject = ANY ($2) AND topic = $1`,
		topic, postgres.List(subjects), time.UnixMicro(since))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(suspects, func(m own) bool {
		isCopy := ids[m.ID] || requests[m.RequestID]
		ids[m.ID] = true
		return isCopy
	}), nil
}

// storeUnlessRemoved returns the number of the new row, or none if a prune or a forget explains why it is missing.
func storeUnlessRemoved(ctx context.Context, tx *sql.Tx, search Search, m own) ([]int64, error) {
	created := time.UnixMicro(m.created)
	if m.sender == "" {
		created = time.Now()
	}
	return postgres.Select[int64](ctx, tx, `
		WITH stored AS (
			INSERT INTO outbox (unsent, topic, subject, created_at, traceparent, payload)
			SELECT false, $1::text, $2::text, $3::timestamptz, $4::text, $5::bytea
			WHERE NOT EXISTS (SELECT FROM outbox_pruned WHERE topic = $1 AND before > $3)
			AND NOT ($6 AND EXISTS (SELECT FROM outbox_forgotten WHERE subject = $2))
			RETURNING number, created_at, topic, subject
		)
		INSERT INTO outbox_lost (number, created_at, topic, subject) TABLE stored RETURNING number`,
		search.Topic, m.subject(), created, m.TraceParent, m.payload, search.Personal)
}
