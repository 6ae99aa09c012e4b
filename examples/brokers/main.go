// Brokers runs one handler, behind the ledger, on any of four Watermill Pub/Subs:
//
//	go run . rabbitmq amqp://guest:guest@127.0.0.1:5672 postgres://…/wallets
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	_ "github.com/jackc/pgx/v5/stdlib" // the ledger takes pgx as well as lib/pq

	"example.com/bonuslab/shared/ledger"
)

func main() {
	if len(os.Args) != 4 || brokers[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: brokers sql|rabbitmq|redis|kafka BROKER_ADDRESS DATABASE_URL")
		os.Exit(2)
	}
	if err := consume(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

// consume handles user.registered until Ctrl-C.
func consume(broker, address, databaseURL string, more ...message.HandlerMiddleware) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	db, err := sql.Open("pgx", databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, tables); err != nil {
		return err
	}
	ledger, err := ledger.New(ctx, db, ledger.Config{Contracts: []ledger.Consumer{contract}})
	if err != nil {
		return err
	}
	publisher, subscriber, err := brokers[broker](address)
	if err != nil {
		return fmt.Errorf("open %s: %w", broker, err)
	}
	defer publisher.Close()
	router, err := message.NewRouter(message.RouterConfig{}, logger)
	if err != nil {
		return err
	}
	retry := middleware.Retry{MaxRetries: 5, InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute}
	router.AddMiddleware(append(more, retry.Middleware, middleware.Recoverer)...)
	router.AddConsumerHandler("welcome", topic, subscriber, ledger.Receive)
	return router.Run(ctx)
}
