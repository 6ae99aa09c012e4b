package service

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/web"
)

// forgetting is one run of the forget command.
type forgetting struct {
	*Service
	user   string
	read   []string // the topics that the service reads
	result retention.Forgotten
}

// forget erases a user's messages from the service and from the bus, and has the definition delete the rest.
func (s *Service) forget(ctx context.Context, r retention.Forget, _ web.Progress) (retention.Forgotten, error) {
	user, op, err := r.Begin()
	if err != nil {
		return retention.Forgotten{}, err
	}
	f := &forgetting{Service: s, user: user, result: retention.Forgotten{User: user}}
	if s.Ledger != nil {
		f.read, err = s.Ledger.Topics(ctx)
		if err != nil {
			return retention.Forgotten{}, err
		}
	}
	topics := s.definition.PersonalTopics
	if len(topics) == 0 {
		topics = f.read
	}
	if err := f.settleDoubts(ctx, topics, r.Items); err != nil {
		return retention.Forgotten{}, err
	}

	var ownRows int64
	eraseOwn := func(tx *sql.Tx) error {
		if err := s.Record(ctx, tx, op); err != nil {
			return err
		}
		rows, err := s.definition.Forget(ctx, tx, user)
		ownRows = rows
		return err
	}
	for _, topic := range topics {
		if err := f.forgetTopic(ctx, topic, eraseOwn); err != nil {
			return retention.Forgotten{}, err
		}
		eraseOwn = nil // it has committed with the first topic
	}
	f.result.Rows += ownRows
	return f.result, nil
}

// forgetTopic first waits a bounded time for the user's messages to be sent, and read by every group.
func (f *forgetting) forgetTopic(ctx context.Context, topic string, also func(*sql.Tx) error) error {
	if err := f.Outbox.AwaitSent(ctx, topic, f.user); err != nil {
		return err
	}
	onBus := erasure{
		busTopic: f.onBus(topic, f.read),
		user:     f.user,
		isAbout:  func(payload []byte) bool { return f.isAbout(topic, payload) },
	}
	if err := onBus.awaitRead(ctx); err != nil {
		return err
	}
	if err := f.eraseStored(ctx, topic, also); err != nil {
		return err
	}
	erased, err := onBus.erase(ctx)
	f.result.BusMessages += erased
	return err
}

// eraseStored erases the messages in the service's database. also runs in the first of its transactions.
func (f *forgetting) eraseStored(ctx context.Context, topic string, also func(*sql.Tx) error) error {
	if f.Ledger != nil {
		received, err := f.Ledger.Forget(ctx, topic, f.user, also)
		if err != nil {
			return err
		}
		f.result.Rows += received
		also = nil
	}
	sent, err := f.Outbox.Forget(ctx, topic, f.user, also)
	f.result.Rows += sent
	return err
}

func (f *forgetting) isAbout(topic string, payload []byte) bool {
	if f.Ledger != nil {
		return f.Ledger.IsAbout(topic, f.user, payload)
	}
	e, _ := events.Parse(payload) // the service's own are sound
	return events.CanonicalSubject(e.Subject) == f.user
}
