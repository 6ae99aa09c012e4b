package registration

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
)

var registrations = service.PutBack(events.UserRegisteredType,
	ledger.Readers[events.UserRegistered]{2: events.UserRegisteredV2}, findUser)

// findUser cannot put a lost user back, since no message holds the address.
// But not every lost event means a lost user: announce sends events about old ones.
func findUser(ctx context.Context, tx *sql.Tx, m ledger.Message[events.UserRegistered]) error {
	exists, err := postgres.One[bool](ctx, tx, `SELECT EXISTS (SELECT FROM users WHERE id = $1)`, m.Data.UserID)
	if err != nil || exists {
		return err
	}
	return service.ErrLost
}
