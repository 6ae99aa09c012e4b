package postgres_test

import (
	"context"
	"fmt"
	"log"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

// An insert that says whether it has changed a row is a guard against repeats.
func Example() {
	ctx := context.Background()
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // or a PostgreSQL of your own
	check(err)
	defer server.Close()
	db, err := postgres.OpenURL(ctx, server.AdminURL())
	check(err)
	defer db.Close()
	check(postgres.Exec(ctx, db, `CREATE TABLE grants (name text PRIMARY KEY, amount int)`))

	for range 2 {
		first, err := postgres.Changed(ctx, db, `INSERT INTO grants VALUES ($1, 50) ON CONFLICT DO NOTHING`, "Ada")
		check(err)
		fmt.Println("granted:", first)
	}

	type grant struct {
		Name   string
		Amount int
	}
	grants, err := postgres.Select[grant](ctx, db, `SELECT name, amount FROM grants`)
	check(err)
	fmt.Println(grants)
	// Output:
	// granted: true
	// granted: false
	// [{Ada 50}]
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
