package explore

import (
	"context"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/postgres"
)

// outboxTables are those of shared/outbox that hold messages.
var outboxTables = []string{"outbox", "outbox_set_aside", "outbox_timers"}

// forwardsOutbox says whether the explorer stands in for the forwarder of
// shared/outbox: the subject has its tables, and no Background of its own.
func (s *search) forwardsOutbox() bool {
	return s.Background == nil && s.template.Table(outboxTables[1]).Name != ""
}

type outboxRow struct {
	Number  int64
	Topic   string
	Payload []byte
	IsTimer bool
}

func (row outboxRow) published() Published {
	m := message.NewMessage("", row.Payload)
	m.UUID = idOf(m)
	return Published{Topic: row.Topic, Message: m}
}

// readOutbox returns what has been committed to such an outbox, timers too.
func (r *run) readOutbox(ctx context.Context) ([]outboxRow, error) {
	if !r.search.forwardsOutbox() {
		return nil, nil
	}
	return postgres.Select[outboxRow](ctx, r.db.Pool, `
		SELECT number, topic, payload, due_at > '-infinity' FROM (
			SELECT topic, payload, '-infinity'::timestamptz AS due_at, number FROM outbox WHERE unsent
			UNION ALL SELECT topic, payload, due_at, number FROM outbox_timers
		) m WHERE $1 ORDER BY due_at, number`, true)
}

// published is what a schedule has published, or has committed to such an outbox.
func (r *run) published(ctx context.Context) ([]Published, error) {
	all := r.outside.publishedSince(0)
	rows, err := r.readOutbox(ctx)
	for _, row := range rows {
		all = append(all, row.published())
	}
	return all, err
}

// newInOutbox returns each of its messages once, and no timer.
func (r *run) newInOutbox(ctx context.Context) ([]Published, error) {
	var news []Published
	rows, err := r.readOutbox(ctx)
	for _, row := range rows {
		if !row.IsTimer && !slices.Contains(r.forwarded, row.Number) {
			r.forwarded = append(r.forwarded, row.Number)
			news = append(news, row.published())
		}
	}
	return news, err
}
