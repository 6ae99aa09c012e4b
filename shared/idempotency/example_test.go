package idempotency_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/idempotency"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

type Payment struct {
	Amount int `json:"amount"`
}

func pay(ctx context.Context, tx *sql.Tx, r idempotency.Request[Payment]) (balance int, err error) {
	return postgres.One[int](ctx, tx, `
		UPDATE wallets SET balance = balance - $2 WHERE id = $1 RETURNING balance`, r.ID, r.Body.Amount)
}

// A client sends one request twice, and then another.
func Example() {
	ctx := context.Background()
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // or a PostgreSQL of your own
	check(err)
	defer server.Close()
	db := server.Admin
	check(idempotency.Migrate(ctx, db)) // a service has done that
	check(postgres.Exec(ctx, db, `CREATE TABLE wallets (id, balance) AS VALUES ('ada', 50)`))

	routes := web.New(slog.Default())
	routes.POST("/wallets/:id/pay", idempotency.Route(db, "pay", web.Body[Payment], pay))
	shop := httptest.NewServer(routes)
	defer shop.Close()

	for _, key := range []string{"order-1", "order-1", "order-2"} {
		balance, err := web.Post[int](ctx, web.Client{URL: shop.URL, Key: key}, "/wallets/ada/pay", Payment{Amount: 10})
		check(err)
		fmt.Println(key, balance)
	}
	// Output:
	// order-1 40
	// order-1 40
	// order-2 30
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
