package service_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/bus"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

// onJetStream is a service that has yet to start, on a server of its own that has the stream of order.updated.
func onJetStream(t *testing.T) (*servicetest.Service, jetstream.JetStream, *server.Server) {
	t.Parallel()
	broker := Must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true,
	}))(t)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	Equal(t, "NATS is ready", broker.ReadyForConnections(time.Minute), true)
	conn := Must(nats.Connect(broker.ClientURL()))(t)
	t.Cleanup(conn.Close)

	s := servicetest.New(t)
	s.Adjust = func(config *service.Config) {
		Check(t, config.Bus.Close())
		config.Bus = Must(bus.Open(t.Context(), bus.Config{URL: broker.ClientURL(), Logger: config.Log}))(t)
	}
	js := Must(jetstream.New(conn))(t)
	Must(js.CreateStream(t.Context(), ordersStream()))(t)
	return s, js, broker
}

func ordersStream() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: "order_updated", Subjects: []string{updated}}
}

func awaitReadiness(t *testing.T, s *servicetest.Service, status int, says string) {
	t.Helper()
	Eventually(t, "/readyz says "+says, func() bool {
		got, text := s.Do("GET", "/readyz", "")
		return got == status && strings.Contains(text, says)
	})
}

func TestAReaderIsNotReadyUntilItsConsumerDeliversWithoutLimit(t *testing.T) {
	s, js, _ := onJetStream(t)
	d := shop(shipping)
	consumer := jetstream.ConsumerConfig{Durable: d.Name, MaxDeliver: 5}
	Must(js.CreateConsumer(t.Context(), "order_updated", consumer))(t)
	Must(js.Publish(t.Context(), updated, []byte(paid("1", "a"))))(t)
	s.Start(d)
	status, text := s.Do("GET", "/readyz", "")
	Equal(t, "status", status, http.StatusServiceUnavailable)
	Contains(t, text, "order_updated", d.Name, "max_deliver", "-1")
	Contains(t, s.Log(), "max_deliver")
	Equal(t, "rows", rows(t, s)[0], 0)

	consumer.MaxDeliver = -1
	Must(js.UpdateConsumer(t.Context(), "order_updated", consumer))(t)
	awaitReadiness(t, s, http.StatusOK, "ready")
	Eventually(t, "the order is shipped", func() bool { return rows(t, s)[0] == 1 })
}

func TestAPublisherIsNotReadyUnderASettingButIsWithoutTheBus(t *testing.T) {
	s, js, broker := onJetStream(t)
	s.Start(service.Definition{
		Name:      "publisher",
		Publishes: []service.Message{{Type: "bonus.spent", Version: 1}},
	})
	awaitReadiness(t, s, http.StatusOK, "ready")

	stream := jetstream.StreamConfig{Name: "bonus_spent", Subjects: []string{"bonus.spent"}, NoAck: true}
	Must(js.CreateStream(t.Context(), stream))(t)
	awaitReadiness(t, s, http.StatusServiceUnavailable, "no_ack")

	broker.Shutdown()
	awaitReadiness(t, s, http.StatusOK, "unreachable")
}

func TestWhatAStreamsLimitDropsUnreadIsAHole(t *testing.T) {
	s, js, _ := onJetStream(t)
	stream := ordersStream()
	stream.MaxMsgs = 2
	Must(js.UpdateStream(t.Context(), stream))(t)
	for _, order := range orders(5) {
		Must(js.Publish(t.Context(), updated, []byte(order)))(t)
	}
	drained(s.Start(shop(shipping)))
	Equal(t, "rows, missing", []int64{rows(t, s)[0], overview(s).Missing}, []int64{2, 3})
}

func TestAnEventInBinaryModeIsHandledOrParkedWithItsID(t *testing.T) {
	s, js, _ := onJetStream(t)
	send := func(id, version, body string) {
		header := nats.Header{"ce-id": {id}, "ce-source": {"/shop"}, "ce-type": {updated}, "ce-schemaversion": {"1"}}
		if version != "" {
			header.Set("ce-specversion", version)
		}
		Must(js.PublishMsg(t.Context(), &nats.Msg{Subject: updated, Header: header, Data: []byte(body)}))(t)
	}
	const order = `{"order_id":"a","status":"paid"}`
	send("sound", "1.0", order)
	Must(js.Publish(t.Context(), updated, []byte(paid("sound", "a"))))(t) // the same event, in structured mode
	send("no version", "", order)
	send("cut", "1.0", order[:9])
	send("smuggler", "1.0", order+`,"subject":"bob"`)
	drained(s.Start(shop(shipping)))

	Equal(t, "rows", rows(t, s)[0], 1)
	reasons := map[string]string{}
	for _, parked := range s.Parked() {
		reasons[parked.ID] = parked.Reason
	}
	Equal(t, "parked", len(reasons), 3)
	Contains(t, reasons["no version"], "specversion is missing")
	Contains(t, reasons["cut"], "must be JSON")
	Contains(t, reasons["smuggler"], "must be JSON")
}
