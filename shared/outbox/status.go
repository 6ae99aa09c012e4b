package outbox

import (
	"context"
	"time"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Status is what the outbox holds.
type Status struct {
	Unsent    int64      `json:"unsent"`              // new messages, resends, timers that are due, and sweeps
	UnsentAge float64    `json:"unsent_age_seconds"`  // of the oldest new message or sweep
	SetAside  int64      `json:"set_aside"`           // messages that the bus refuses
	Sweeps    int64      `json:"sweeps,omitzero"`     // forgotten users whose messages are to be taken off the bus
	NextTimer *time.Time `json:"next_timer,omitzero"` // when the first timer is due
	Refused   []Refusal  `json:"refused,omitempty"`   // the first limits.PageSize of those

	// Lost counts the messages that the database has sent and then lost, and whose effect is not back.
	Lost         int64  `json:"lost,omitzero"`
	LostMessages []Lost `json:"lost_messages,omitempty"` // the first limits.Listed of those
}

// Refusal is a message that is set aside.
type Refusal struct {
	Number  int64  `json:"number"`
	Topic   string `json:"topic"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

const (
	// A restore of an older backup can leave numbers that the outbox lacks.
	inOutbox    = ` WHERE number <= (SELECT max(number) FROM outbox)`
	ageOfOldest = `coalesce(extract(epoch FROM now() - min(created_at)), 0)`
)

// Status says how many messages wait for the publisher, and which it refuses.
func (o *Outbox) Status(ctx context.Context) (Status, error) {
	type counts struct {
		Unsent, Resends, SetAside int64
		Age                       float64
		DueTimers                 int64
		NextTimer                 *time.Time
		Sweeps                    int64
		SweepAge                  float64
		Lost                      int64
	}
	c, err := postgres.One[counts](postgres.ByIndex(ctx), o.db, `
		SELECT count(*), (SELECT count(*) FROM outbox_resends`+inOutbox+`),
		       (SELECT count(*) FROM outbox_set_aside`+inOutbox+`), `+ageOfOldest+`,
		       (SELECT count(*) FROM outbox_timers WHERE due_at <= $1), (SELECT min(due_at) FROM outbox_timers),
		       (SELECT count(*) FROM outbox_sweeps),
		       (SELECT coalesce(extract(epoch FROM now() - min(at)), 0) FROM outbox_sweeps),
		       (SELECT count(*) FROM outbox_lost)
		FROM outbox WHERE unsent`, o.config.Clock.Now())
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Unsent:    c.Unsent + c.Resends + c.DueTimers + c.Sweeps,
		UnsentAge: max(c.Age, c.SweepAge),
		Sweeps:    c.Sweeps,
		SetAside:  c.SetAside,
		NextTimer: c.NextTimer,
		Lost:      c.Lost,
	}
	if status.Lost > 0 {
		status.LostMessages, err = o.listLost(ctx)
		if err != nil {
			return Status{}, err
		}
	}
	if status.SetAside == 0 {
		return status, nil
	}
	status.Refused, err = postgres.Select[Refusal](ctx, o.db, `
		SELECT number, left(topic, $2), subject, reason FROM outbox_set_aside JOIN outbox USING (number)
		ORDER BY number LIMIT $1`, limits.PageSize, limits.TopicBytes)
	return status, err
}

// CountTimers says how many timers wait, for metrics. Its time grows with their number.
func (o *Outbox) CountTimers(ctx context.Context) (int64, error) {
	return postgres.One[int64](ctx, o.db, `SELECT count(*) FROM outbox_timers`)
}

// Unsent is the new messages of one topic that wait for the publisher.
type Unsent struct {
	Topic    string
	Messages int64
	Age      float64 // of the oldest, in seconds
}

// UnsentByTopic has an entry for each topic that has new messages waiting.
func (o *Outbox) UnsentByTopic(ctx context.Context) ([]Unsent, error) {
	return postgres.Select[Unsent](postgres.ByIndex(ctx), o.db, `
		SELECT topic, count(*), `+ageOfOldest+` FROM outbox WHERE unsent GROUP BY topic`)
}
