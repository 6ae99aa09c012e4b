package outbox

import (
	"context"

	"example.com/bonuslab/internal/gauges"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Status is what the outbox holds.
type Status struct {
	Unsent    int64   `json:"unsent"`             // new messages and resends
	UnsentAge float64 `json:"unsent_age_seconds"` // of the oldest new one
	SetAside  int64   `json:"set_aside"`          // messages that the bus refuses
}

// report is the answer of GET /admin/outbox.
type report struct {
	Status
	Refused []refusal `json:"refused,omitempty"` // the first limits.PageSize that are set aside
}

type refusal struct {
	Number  int64  `json:"number"`
	Topic   string `json:"topic"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

const (
	// A restore of an older backup can leave numbers that the outbox lacks.
	inOutbox = ` WHERE number <= (SELECT max(number) FROM outbox)`
	oldest   = `coalesce(extract(epoch FROM now() - min(created_at)), 0)`
)

func (o *Outbox) status(ctx context.Context) (Status, error) {
	return postgres.One[Status](ctx, o.DB, `
		SELECT count(*) + (SELECT count(*) FROM outbox_resends`+inOutbox+`), `+oldest+`, (SELECT count(*) FROM outbox_set_aside`+inOutbox+`)
		FROM outbox WHERE unsent`)
}

func (o *Outbox) report(ctx context.Context) (r report, err error) {
	if r.Status, err = o.status(ctx); r.SetAside > 0 {
		r.Refused, err = postgres.Select[refusal](ctx, o.DB, `
			SELECT number, left(topic, $2), subject, reason FROM outbox_set_aside JOIN outbox USING (number) ORDER BY number LIMIT $1`,
			limits.PageSize, limits.TopicBytes)
	}
	return r, err
}

func (o *Outbox) gauges(ctx context.Context, set gauges.Set) {
	if status, err := o.status(ctx); err == nil {
		set("outbox_unsent", "Messages that wait for the bus.", float64(status.Unsent))
		set("outbox_unsent_age_seconds", "Age of the oldest of them that is no resend.", status.UnsentAge)
		set("outbox_set_aside", "Messages that the bus refuses.", float64(status.SetAside))
	}
	type topic struct {
		Name        string
		Unsent, Age float64
	}
	_ = postgres.Each(ctx, o.DB, func(t topic) { // what cannot be read is absent
		set("outbox_topic_unsent", "New messages that wait for the bus.", t.Unsent, "topic", t.Name)
		set("outbox_topic_unsent_age_seconds", "Age of the oldest of them.", t.Age, "topic", t.Name)
	}, `SELECT topic, count(*), `+oldest+` FROM outbox WHERE unsent GROUP BY topic`)
}
