package explore

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/ledger"
)

// Definition is a service.Definition. Naming that type here would link its web framework and its bus into every test.
type Definition interface {
	Migrate(context.Context, *sql.DB) error
	LedgerConfig() ledger.Config
	Handler(*sql.DB, *ledger.Ledger) http.Handler
}

// Service is the subject for a whole service: its tables, its contracts, which also get
// what it publishes, and its routes. To call those, add Requests.
func Service(d Definition, messages ...*message.Message) Subject {
	s := Subject{
		Migrate:  d.Migrate,
		Messages: messages,
		Routes:   func(p *Process) http.Handler { return d.Handler(p.DB, p.built.ledger) },
	}
	if len(d.LedgerConfig().Contracts) > 0 {
		s.Ledger = func(*Process) ledger.Config { return d.LedgerConfig() }
		s.Forward = true
	}
	return s
}
