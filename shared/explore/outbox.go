package explore

import (
	"context"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/postgres"
)

// outboxTables are those of shared/outbox that hold messages.
var outboxTables = []string{"outbox", "outbox_set_aside", "outbox_timers"}

// forwardsOutbox says whether the explorer stands in for the forwarder of
// shared/outbox: the subject has its tables, and no Background of its own.
func (s *search) forwardsOutbox() bool {
	isSetAside := func(t sandbox.Table) bool { return t.Name == outboxTables[1] }
	return s.Background == nil && slices.ContainsFunc(s.template.Tables, isSetAside)
}

// published is what a schedule has published, or has committed to such an outbox, timers too.
func (r *run) published(ctx context.Context) ([]Published, error) {
	all := slices.Clone(r.outside.published)
	if !r.search.forwardsOutbox() {
		return all, nil
	}

	type row struct {
		Topic   string
		Payload []byte
	}
	err := postgres.Each(ctx, r.db.Pool, func(sent row) {
		m := message.NewMessage("", sent.Payload)
		m.UUID = idOf(m)
		all = append(all, Published{Topic: sent.Topic, Message: m})
	}, `
		SELECT topic, payload FROM (
			SELECT topic, payload, '-infinity'::timestamptz AS due_at, number FROM outbox WHERE unsent
			UNION ALL SELECT topic, payload, due_at, number FROM outbox_timers
		) m ORDER BY due_at, number`)
	return all, err
}
