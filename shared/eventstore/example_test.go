package eventstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

// jars, its rules and its tables are in streams_test.go.
func Example() {
	ctx := context.Background()
	server := must(embeddedpg.Start(ctx, embeddedpg.Options{}))
	defer server.Close()
	db := must(postgres.OpenURL(ctx, server.AdminURL()))
	defer db.Close()
	if err := migrate(ctx, db); err != nil {
		log.Fatal(err)
	}

	err := postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		if _, _, err := jars.Update(ctx, tx, "holiday", adding(put(10))); err != nil {
			return err
		}
		_, _, err := jars.Update(ctx, tx, "holiday", take(3))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("now:", must(jars.Load(ctx, db, "holiday")).Coins)
	fmt.Println("at version 1:", must(jars.LoadVersion(ctx, db, "holiday", 1)).Coins)
	// Output:
	// now: 7
	// at version 1: 10
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
