// Router puts the ledger on a Watermill router of your own, and delivers one event twice.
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

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/postgres"
)

const tables = `CREATE TABLE IF NOT EXISTS welcomed (user_id uuid PRIMARY KEY); CREATE TABLE IF NOT EXISTS grants (user_id uuid, amount int)`

// welcome grants 50 bonuses, unless the user has had them.
func welcome(ctx context.Context, tx *sql.Tx, m core.Message[events.UserRegistered]) (bool, error) {
	first, err := postgres.Changed(ctx, tx, `INSERT INTO welcomed VALUES ($1) ON CONFLICT DO NOTHING`, m.Data.UserID)
	if err != nil || !first {
		return false, err
	}
	return postgres.Changed(ctx, tx, `INSERT INTO grants VALUES ($1, 50)`, m.Data.UserID)
}

var contract = core.Contract[events.UserRegistered]{
	Name: "welcome@1", Owner: "you", Sources: []string{"/registration"}, Type: "user.registered",
	Readers: core.Readers[events.UserRegistered]{2: events.UserRegisteredV2}, ResultVersion: 1, Effect: core.Handle(welcome),
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	server := must(embeddedpg.Start(ctx, embeddedpg.Options{})) // a throwaway PostgreSQL: use your own
	defer server.Close()
	db := must(sql.Open("postgres", server.URL("postgres")))
	must(db.Exec(tables))
	ledger := must(core.New(ctx, db, core.Config{Contracts: []core.Consumer{contract}}))
	go func() { must(0, ledger.Run(ctx)) }() // works off the ledger's queues and external calls

	broker := gochannel.NewGoChannel(gochannel.Config{Persistent: true}, nil) // or any other Pub/Sub
	router := must(message.NewRouter(message.RouterConfig{}, watermill.NewSlogLogger(nil)))
	retry := middleware.Retry{MaxRetries: 5, InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute}
	router.AddMiddleware(retry.Middleware, middleware.Recoverer)
	router.AddConsumerHandler("welcome", "user.registered", broker, ledger.Receive)

	admin, user := must(net.Listen("tcp", "127.0.0.1:0")), events.NewID()
	go func() { must(0, http.Serve(admin, ledger.Admin("local"))) }()
	log.Printf("Ctrl-C stops. Until then, try:\n  go run ./cmd/bonus evidence --url http://%s --admin-token local --user %s", admin.Addr(), user)
	event := must(must(events.New("/registration", "user.registered", 2, events.UserRegistered{UserID: user})).Marshal())
	must(0, broker.Publish("user.registered", message.NewMessage("1", event), message.NewMessage("2", event)))
	must(0, router.Run(ctx))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
