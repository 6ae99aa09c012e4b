package explore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
)

// In a test, pass the subject to explore.Test instead.
func Example() {
	welcome := func(ctx context.Context, tx *sql.Tx, m ledger.Message[events.UserRegistered]) (bool, error) {
		return postgres.Changed(ctx, tx, `INSERT INTO grants VALUES ($1, 50)`, m.Data.UserID)
	}
	ann := explore.Event("/registration", "user.registered", 2, events.UserRegistered{UserID: "ann"})

	result, err := explore.Search(context.Background(), "", explore.Subject{
		Migrate:  explore.SQL(`CREATE TABLE grants (user_id text, amount int)`),
		Handler:  explore.Plain(welcome),
		Messages: []*message.Message{ann},
		Rule:     explore.Rule{SQL: `SELECT sum(amount) FROM grants`, Want: "50"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, result.Found)
	for _, step := range result.Story[3:6] {
		fmt.Printf("%s %q\n", step.Kind, step.Fault)
	}
	// Output:
	// failed 100
	// commit ""
	// ack "crash"
	// receive ""
}
