package outbox_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

func TestMain(m *testing.M) { Main(m) }

// fussy is the real bus, behind a check that can hold or fail a publish.
type fussy struct {
	bus.Bus
	check func(topic, payload string) error
}

func (b fussy) Publish(topic string, msgs ...*message.Message) error {
	for _, msg := range msgs {
		if err := b.check(topic, string(msg.Payload)); err != nil {
			return err
		}
	}
	return b.Bus.Publish(topic, msgs...)
}

// startSender starts a service that has only an outbox. check may be nil.
func startSender(s *servicetest.Service, check func(topic, payload string) error) *servicetest.Service {
	s.Adjust = nil
	if check != nil {
		s.Adjust = func(config *service.Config) { config.Bus = fussy{config.Bus, check} }
	}
	return s.Start(service.Definition{Name: "sender"})
}

// store writes rows as an older program could. values is SQL for their topic, subject and payload.
func store(t *testing.T, s *servicetest.Service, values string) {
	Exec(t, s.DB, `
		INSERT INTO outbox (topic, subject, payload, traceparent)
		SELECT t, s, p::bytea, '' FROM (`+values+`) AS v (t, s, p)`)
}

func status(s *servicetest.Service) outbox.Status {
	return servicetest.Get[outbox.Status](s, "/admin/outbox")
}

func sent(t *testing.T, s *servicetest.Service, unsent int64) string {
	Eventually(t, fmt.Sprint(unsent, " are unsent"), func() bool { return status(s).Unsent == unsent })
	return Must(postgres.One[string](t.Context(), s.BusDB(), `
		SELECT coalesce(string_agg(convert_from(payload, 'UTF8'), ' ' ORDER BY topic, position), '') FROM bus_messages`))(t)
}

func TestAddRefusesWhatNoBusCanCarry(t *testing.T) {
	t.Parallel()
	s := startSender(servicetest.New(t), nil)
	for cause, e := range map[string]events.Envelope{
		"the limit is 262144": {Type: "a.b", Data: []byte(`"` + strings.Repeat("x", limits.MessageBytes) + `"`)},
		`topic "a b"`:         {Type: "a b"}, `topic "a..b"`: {Type: "a..b"}, `topic "a.*"`: {Type: "a.*"}, `topic ""`: {},
	} {
		Refused(t, postgres.InTx(t.Context(), s.DB, func(tx *sql.Tx) error { return outbox.Add(t.Context(), tx, e) }), cause)
	}
}

func TestARefusedRowIsSetAsideAndItsNeighboursGoOnce(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	s := startSender(servicetest.New(t), func(topic, payload string) error {
		switch {
		case mended.Load():
		case payload == "refused":
			return fmt.Errorf("%w: a limit of the broker", bus.ErrRefused)
		case topic == "down":
			return errors.New("its stream has no leader")
		}
		return nil
	})
	store(t, s, `SELECT 'down', n::text, '' FROM generate_series(1, 1100) n`)
	store(t, s, `
		VALUES ('a', 'u', '1'), ('a b', 'v', 'bad topic'),
		('a', 'w', repeat('x', 2000000)), ('a', 'x', 'refused'), ('a', 'u', '2')`)
	Equal(t, "on the bus", sent(t, s, 1100), "1 2")
	Equal(t, "set aside, and the others have an age",
		[]bool{status(s).SetAside == 3, status(s).UnsentAge > 0}, []bool{true, true})
	_, report := s.Do("GET", "/admin/outbox", "", "Authorization: Bearer "+s.Token)
	_, metrics := s.Do("GET", "/metrics", "")
	Contains(t, report+metrics,
		"2000000 bytes", "a limit of the broker", "outbox_set_aside 3", `outbox_topic_unsent{topic="down"} 1100`)

	mended.Store(true)
	servicetest.Job[outbox.Resent](s, "/admin/outbox/resend", outbox.Resend{User: "x", Request: servicetest.Why})
	Equal(t, "on the bus", strings.TrimSpace(sent(t, s, 0)), "1 2 refused")
	Equal(t, "set aside", status(s).SetAside, 2)
}

func TestTwoForwardersKeepTheOrderOfEachSubject(t *testing.T) {
	t.Parallel()
	holding, release := make(chan struct{}), make(chan struct{})
	hold := func(_, payload string) error {
		if payload == "first" {
			close(holding)
			<-release
		}
		return nil
	}
	s := startSender(servicetest.New(t), hold)
	startSender(s.Replica(), hold)
	store(t, s, `VALUES ('a', 'u', 'first')`)
	<-holding
	store(t, s, `VALUES ('a', 'u', 'second'), ('a', 'v', 'unrelated')`)
	Eventually(t, "the other forwarder has sent something", func() bool { return status(s).Unsent < 3 })
	close(release)
	Equal(t, "on the bus", sent(t, s, 0), "unrelated first second")
}

func TestANewMessageDoesNotWaitBehindAResend(t *testing.T) {
	t.Parallel()
	const history = 20_000
	s := startSender(servicetest.New(t), nil)
	Exec(t, s.DB, fmt.Sprint(`
		INSERT INTO outbox (topic, subject, payload, traceparent, unsent)
		SELECT 'a', n, 'old', '', false FROM generate_series(1, `, history, `) n`))
	batches := Must(s.Bus.Subscribe(t.Context(), "reader", "a"))(t)
	servicetest.Job[outbox.Resent](s, "/admin/outbox/resend", outbox.Resend{All: true, Request: servicetest.Why})
	store(t, s, `VALUES ('a', 'u', 'new')`)

	var place int64
	for read := 0; read <= history; {
		msg := <-batches
		if read == 0 { // the reader is slow
			Eventually(t, "the new one is on the bus", func() bool {
				return Number(t, s.DB, `SELECT count(*) FROM outbox WHERE unsent`) == 0
			})
		}
		for _, d := range Must(bus.Unbatch(msg))(t).Deliveries {
			if read++; string(d.Payload) == "new" {
				place = d.Position
			}
		}
		msg.Ack()
	}
	Equal(t, fmt.Sprint("its place, ", place, ", is near the front"), place > 0 && place <= 2*limits.BatchMessages+1, true)
}
