package embeddedpg_test

import (
	"context"
	"fmt"
	"log"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

func Example() {
	ctx := context.Background()
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{})
	check(err)
	defer server.Close() // and its databases with it

	name, err := server.Create(ctx, "shop")
	check(err)
	db, err := postgres.OpenURL(ctx, server.URL(name))
	check(err)
	defer db.Close()
	tables, err := postgres.One[int](ctx, db, `SELECT count(*) FROM pg_stat_user_tables`)
	check(err)
	fmt.Println(tables, "tables")
	// Output: 0 tables
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
