//go:build unix

package faults

import (
	"context"
	"database/sql"
	"testing"
	"time"

	bonusservice "example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/service"
	"example.com/bonuslab/shared/servicetest"
)

// These take as long as the limits that they pass, so they run side by side.
func TestAHandlerThatNeverGetsThroughHasItsMessageParked(t *testing.T) {
	t.Parallel()
	ended := make(chan struct{})
	defer close(ended)
	var waits []func()
	for cause, wrong := range map[string]func(context.Context, *sql.Tx) error{
		"ran out of time": func(context.Context, *sql.Tx) error {
			<-ended
			return nil
		},
		"takes over 1m0s": func(ctx context.Context, tx *sql.Tx) error {
			return postgres.Exec(ctx, tx, `SELECT pg_sleep(3600)`)
		},
		"lets 20s pass": func(context.Context, *sql.Tx) error {
			time.Sleep(limits.IdleInTransaction + time.Second)
			return nil
		},
		"42501": func(ctx context.Context, tx *sql.Tx) error {
			return postgres.Exec(ctx, tx, `DO $$ BEGIN RAISE insufficient_privilege; END $$`)
		},
	} {
		s := servicetest.New(t).Start(grantingUnlessBad(wrong))
		var payloads []string
		for _, id := range []string{"first", "bad", "last"} {
			data := `{"user_id":"` + events.NewID() + `"}`
			payloads = append(payloads, servicetest.Event("/test", id, events.UserRegisteredType, 1, data))
		}
		s.Publish(events.UserRegisteredType, payloads...)
		waits = append(waits, func() {
			for _, users := range []int64{1, 2} { // each wait has its own patience
				Eventually(t, cause+": users are granted", func() bool {
					return Number(t, s.DB, `SELECT count(*) FROM balances`) >= users
				})
			}
			s.Await(cause+": the backlog is empty", func(status ledger.Status) bool { return status.Backlog == 0 })
			Equal(t, cause+": parked", len(s.Parked()), 1)
			Contains(t, s.Parked()[0].ID+s.Parked()[0].Reason, "bad", cause)
		})
	}
	for _, wait := range waits {
		wait()
	}
}

func grantingUnlessBad(wrong func(context.Context, *sql.Tx) error) service.Definition {
	contract := ledger.Contract[events.UserRegistered]{
		Name:          "grant@1",
		Owner:         "the test",
		Sources:       []string{"/test"},
		Type:          events.UserRegisteredType,
		Readers:       ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1},
		ResultVersion: 1,
		Retries:       []time.Duration{}, // one attempt takes long enough
		Effect: ledger.Handle(func(ctx context.Context, tx *sql.Tx, m bonusservice.Event) (bool, error) {
			if m.ID == "bad" {
				return true, wrong(ctx, tx)
			}
			return bonusservice.GrantWelcomeBonus(ctx, tx, m)
		}),
	}
	granting := bonusservice.Options{}.Service()
	granting.Contracts = []ledger.Consumer{contract}
	granting.Enabled = nil
	return granting
}
