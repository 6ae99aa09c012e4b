package docs

// The code that the pages show, with as little around it as lets it compile.
// recipes_test.go has that of new-service.md.

import (
	"context"
	"io/fs"
	"strconv"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/ledger/operator"
	"example.com/bonuslab/shared/service"
)

// CHANGELOG.md

var (
	migrations fs.FS
	openAPI    []byte
	contracts  func() []ledger.Consumer
	addRoutes  func(*service.Service)
)

func _() service.Definition {
	var Service = service.Definition{
		Name:        "loyalty",
		Description: "The loyalty service.",
		Address:     "127.0.0.1:8083",
		Migrations:  migrations,
		Contracts:   contracts(),
		Routes:      addRoutes,
		OpenAPI:     openAPI,
	}
	return Service
}

// explore.md

var _ = explore.Rule{
	Says: "ann gets one mail",
	Want: "1",
	Go: func(_ context.Context, s explore.State) (string, error) {
		return strconv.Itoa(len(s.Calls)), nil // s.DB and s.Published are there too
	},
}

// ledger.md

type Loan struct{ LoanID, Borrower string }

func (l Loan) Subject() string { return l.Borrower }

var sendMail func(context.Context, Loan, string) error

var _ = ledger.External(ledger.Receiver[Loan]{
	Timeout: 10 * time.Second,
	Key:     func(m ledger.Message[Loan]) string { return m.Data.LoanID },
	Call: func(ctx context.Context, m ledger.Message[Loan], key string) error {
		return sendMail(ctx, m.Data, key) // as its idempotency key
	},
})

func _(contracts []ledger.Consumer) ledger.Config {
	return ledger.Config{
		Contracts: contracts,
		Envelope: func(msg *message.Message) (ledger.Envelope, error) {
			return ledger.Envelope{
				Source:  "/shop",
				ID:      msg.UUID,
				Type:    msg.Metadata.Get("type"),
				Version: 1,
				Data:    msg.Payload,
			}, nil
		},
	}
}

var _ = main

func main() {
	cli.Main[struct {
		operator.Commands `embed:""`
		Projections       operator.Projections `cmd:""`
	}](cli.Program{Name: "shop", Address: "127.0.0.1:8080"})
}

func _(ctx context.Context) error {
	b, err := bus.Open(ctx, bus.Config{URL: "postgres://…"}) // or nats://…; b is the publisher
	if err != nil {
		return err
	}
	subscriber := bus.MessageSubscriber(b, "my-group")
	return subscriber.Close()
}
