// Router puts the ledger and the outbox on a Watermill router of your own. It
// delivers one event twice. The handler grants once, and publishes once.
package main

import (
	"context"
	"database/sql"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"
	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
)

const tables = `
	CREATE TABLE IF NOT EXISTS welcomed (user_id uuid PRIMARY KEY);
	CREATE TABLE IF NOT EXISTS grants (user_id uuid, amount int)`

// welcome grants 50 bonuses and says so, unless the user has had them.
func welcome(ctx context.Context, tx *sql.Tx, m ledger.Message[events.UserRegistered]) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `INSERT INTO welcomed VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	if err := postgres.Exec(ctx, tx, `INSERT INTO grants VALUES ($1, 50)`, m.Data.UserID); err != nil {
		return false, err
	}
	return true, outbox.Publish(ctx, tx, m, "welcomed", outbox.Message{
		Source: "/shop", Type: "user.welcomed", Version: 1, Data: welcomed{UserID: m.Data.UserID},
	})
}

type welcomed struct {
	UserID string `json:"user_id"`
}

func (w welcomed) Subject() string { return w.UserID }

var contract = ledger.Contract[events.UserRegistered]{
	Name:          "welcome@1",
	Owner:         "you",
	Sources:       []string{"/registration"},
	Type:          "user.registered",
	Readers:       ledger.Readers[events.UserRegistered]{2: events.UserRegisteredV2},
	ResultVersion: 1,
	Effect:        ledger.Handle(welcome),
}

// consume runs the outbox, the ledger and the router until ctx ends.
func consume(ctx context.Context, db *sql.DB, broker *gochannel.GoChannel, admin net.Listener) error {
	out, err := outbox.New(ctx, db, broker, outbox.Config{})
	if err != nil {
		return err
	}
	l, err := ledger.New(ctx, db, ledger.Config{Contracts: []ledger.Consumer{contract}, OnPublish: out.Wake})
	if err != nil {
		return err
	}

	router, err := message.NewRouter(message.RouterConfig{}, watermill.NewSlogLogger(nil))
	if err != nil {
		return err
	}
	retry := middleware.Retry{MaxRetries: 5, InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute}
	router.AddMiddleware(retry.Middleware, middleware.Recoverer)
	router.AddConsumerHandler("welcome", "user.registered", broker, l.Receive)
	router.AddConsumerHandler("show", "user.welcomed", broker, func(msg *message.Message) error {
		log.Printf("The outbox has published %s", msg.Payload)
		return nil
	})

	go func() { _ = http.Serve(admin, l.Admin("local")) }() // it ends when the caller closes admin
	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { return l.Run(ctx) })   // retries what fails, and makes external calls
	workers.Go(func() error { return out.Run(ctx) }) // hands what handlers publish to the broker
	workers.Go(func() error { return router.Run(ctx) })
	return workers.Wait()
}

// The rest stands in for what you have already: a database, a broker, and a sender.

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // a throwaway PostgreSQL
	if err != nil {
		return err
	}
	defer server.Close()
	db, err := sql.Open("postgres", server.URL("postgres"))
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(tables); err != nil {
		return err
	}

	broker := gochannel.NewGoChannel(gochannel.Config{Persistent: true}, nil) // or any other Pub/Sub
	user := events.NewID()
	if err := registerTwice(broker, user); err != nil {
		return err
	}

	admin, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer admin.Close()
	log.Printf("Ctrl-C stops. Until then, try:\n"+
		"  go run ./cmd/bonus evidence --url http://%s --admin-token local --user %s", admin.Addr(), user)
	return consume(ctx, db, broker, admin)
}

func registerTwice(broker message.Publisher, user string) error {
	event, err := events.New("/registration", "user.registered", 2, events.UserRegistered{UserID: user})
	if err != nil {
		return err
	}
	payload, err := event.Marshal()
	if err != nil {
		return err
	}
	return broker.Publish("user.registered", message.NewMessage("1", payload), message.NewMessage("2", payload))
}
