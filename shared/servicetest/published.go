package servicetest

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/strictjson"
)

// Sent waits until the bus has all of the service's outbox, and returns the messages of one topic, oldest first.
func (s *Service) Sent(topic string) (sent []events.Envelope) {
	t := s.t
	t.Helper()
	isSent := func() bool { return Get[outbox.Status](s, "/admin/outbox").Unsent == 0 }
	pgtest.Eventually(t, "the outbox is sent", isSent)

	payloads, err := postgres.Select[[]byte](t.Context(), s.DB, `
		SELECT payload FROM outbox
		WHERE topic = $1 AND NOT unsent AND number NOT IN (SELECT number FROM outbox_set_aside) ORDER BY number`, topic)
	pgtest.Check(t, err)
	for _, payload := range payloads {
		sent = append(sent, pgtest.Must(events.Parse(payload))(t))
	}
	return sent
}

// Published is the data of the messages that Sent returns.
func Published[T events.Data](s *Service, topic string) (data []T) {
	s.t.Helper()
	for _, e := range s.Sent(topic) {
		data = append(data, pgtest.Must(strictjson.Object[T](e.Data))(s.t))
	}
	return data
}

// NewEvent writes a message with a fresh id, for Publish or Deliver. It panics if data has no JSON form.
func NewEvent(source, eventType string, version int, data events.Data) string {
	e, err := events.New(source, eventType, version, data)
	if err != nil {
		panic(err)
	}
	return Event(source, e.ID, eventType, version, string(e.Data))
}
