package operator_test

import (
	"context"
	"database/sql"
	"log"
	"log/slog"
	"net/http/httptest"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/ledger/operator"
)

var users = ledger.Contract[events.UserRegistered]{
	Name:          "users@1",
	Owner:         "the shop",
	Sources:       []string{"/registration"},
	Type:          events.UserRegisteredType,
	Readers:       ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1},
	ResultVersion: 1,
	Effect: ledger.Handle(func(context.Context, *sql.Tx, ledger.Message[events.UserRegistered]) (bool, error) {
		return true, nil
	}),
}

// A ledger parks a message that it cannot read. An operator replays it, and sees why it is still rejected.
// In a program, cli.Main fills in the flags and runs the command.
func Example() {
	ctx := context.Background()
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{}) // or a PostgreSQL of your own
	check(err)
	defer server.Close()
	l, err := ledger.New(ctx, server.Admin, ledger.Config{
		Contracts: []ledger.Consumer{users},
		Log:       slog.New(slog.DiscardHandler),
	})
	check(err)
	admin := httptest.NewServer(l.Admin("secret-token"))
	defer admin.Close()

	check(l.Receive(message.NewMessage("message-1", []byte("not JSON"))))

	var commands operator.Commands
	replay := commands.Replay
	replay.Remote = cli.Remote{URL: admin.URL, AdminToken: "secret-token"}
	replay.Consumer = "users@1"
	replay.Parked = true
	replay.By = "ada"
	replay.Reason = "one more try"
	check(replay.Run(ctx))
	// Output:
	//  decision          │ messages
	// ───────────────────┼──────────
	//  envelope-rejected │ 1
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
