//go:build unix

package faults

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/natsserver"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/proxy"
	"example.com/bonuslab/workshop/stack"
)

func TestTheServicesStartWhileTheBusIsDown(t *testing.T) {
	natsURL, stop, err := natsserver.Start()
	Check(t, err)
	t.Cleanup(stop)
	for name, busURL := range map[string]string{"postgres": "", "nats": natsURL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := prepare(t, Server(t), stack.Config{BusURL: busURL})
			// The services must make the bus's tables later.
			w.exec(stack.BusDatabase, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
			p := Must(proxy.To(w.BusURL))(t)
			t.Cleanup(p.Close)
			mend := p.Cut()
			for _, name := range []string{registration, bonus} {
				Check(t, w.Start(t.Context(), name, func(s *process.Spec) { s.BusURL = p.Via(s.BusURL) }))
			}
			w.awaitReady(registration, true)
			w.awaitReady(bonus, false)
			w.register(20)
			mend()
			w.settled()
		})
	}
}

func TestMessagesAreDeletedFromJetStreamJustAheadOfTheReader(t *testing.T) {
	t.Parallel()
	url, stop, err := natsserver.Start()
	Check(t, err)
	t.Cleanup(stop)
	w := prepare(t, Server(t), stack.Config{BusURL: url})
	w.start(registration, bonus)
	held := Must(w.Arm(bonus, process.BeforeAck))(t)
	w.publishUsers(1, 1)
	Check(t, held(t.Context()))
	w.publishUsers(10, 1)
	conn := Must(nats.Connect(url))(t)
	defer conn.Close()
	Check(t, Must(Must(jetstream.New(conn))(t).Stream(t.Context(), "user_registered"))(t).DeleteMsg(t.Context(), 5))
	Check(t, w.Order(bonus, process.Order{Wake: true}))
	Eventually(t, "the others are granted", func() bool { return w.number(bonus, `SELECT count(*) FROM balances`) == 10 })
	Equal(t, "missing", Must(w.Status(t.Context()))(t).Missing, 1)
}

func TestNATSRefusesTheCredentialsForAWhile(t *testing.T) {
	t.Parallel()
	// Each start has a new port, behind one address. The old port may still be taken:
	// a process that another test is starting holds our sockets until its program begins.
	address := Must(proxy.To(""))(t)
	dir := t.TempDir()
	t.Cleanup(address.Close)
	var running *server.Server
	stop := func() {
		running.Shutdown()
		running.WaitForShutdown()
	}
	startWith := func(password string) {
		running = Must(server.NewServer(&server.Options{
			Host:      "127.0.0.1",
			Port:      server.RANDOM_PORT,
			JetStream: true,
			StoreDir:  dir,
			NoSigs:    true,
			NoLog:     true,
			Username:  "app",
			Password:  password,
		}))(t)
		running.Start()
		Equal(t, "NATS is ready", running.ReadyForConnections(time.Minute), true)
		address.Redirect(running.Addr().String())
	}
	startWith("right")
	t.Cleanup(stop)
	w := prepare(t, Server(t), stack.Config{BusURL: address.Via("nats://app:right@nats")})
	w.start(registration, bonus)
	w.register(3)
	w.settled()

	stop()
	startWith("another")
	w.register(3)
	for _, name := range []string{registration, bonus} {
		w.awaitLog(name, "Authorization Violation") // the client has given up, and so has a new connection
	}
	stop()
	startWith("right")
	w.settled()
}
