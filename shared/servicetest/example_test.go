package servicetest_test

import (
	"context"
	"database/sql"
	"testing"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

// This is the package comment's example. It is a test, since an Example function gets no *testing.T.

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestARegistrationIsHandled(t *testing.T) {
	s := servicetest.New(t).Start(Service)
	ada := events.UserRegistered{UserID: events.NewID()}
	s.Deliver(events.UserRegisteredType, servicetest.NewEvent("/registration", events.UserRegisteredType, 2, ada))
	pgtest.Equal(t, "decisions", s.Decisions("users@1", ada.UserID), []ledger.Decision{ledger.Recorded})
}

var Service = service.Definition{Name: "shop", Contracts: []ledger.Consumer{usersV1}}

var usersV1 = ledger.Contract[events.UserRegistered]{
	Name:          "users@1",
	Owner:         "the shop",
	Sources:       []string{"/registration"},
	Type:          events.UserRegisteredType,
	Readers:       ledger.Readers[events.UserRegistered]{2: events.UserRegisteredV2},
	ResultVersion: 1,
	Effect: ledger.Handle(func(context.Context, *sql.Tx, ledger.Message[events.UserRegistered]) (bool, error) {
		return true, nil
	}),
}
