package outbox_test

import (
	"database/sql"
	"sync/atomic"
	"testing"

	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
)

var topics = outbox.Topics{Personal: []string{placed}, Kept: []string{"order.refunded"}}

func forget(t *testing.T, db *sql.DB, subject string) (erased int64) {
	Check(t, postgres.InTx(t.Context(), db, func(tx *sql.Tx) (err error) {
		erased, err = outbox.Forget(t.Context(), tx, subject, topics)
		return err
	}))
	return erased
}

func place(t *testing.T, db *sql.DB, id string) {
	e := Must(events.New("/shop", placed, 1, order{ID: id}))(t)
	Check(t, postgres.InTx(t.Context(), db, func(tx *sql.Tx) error { return outbox.Add(t.Context(), tx, e) }))
}

func TestSubjectsThatDifferInLetterCaseAreTwo(t *testing.T) {
	t.Parallel()
	for name, column := range map[string]string{"as stored today": "subject", "in lower case": "lower(subject)"} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			db := Open(t, URL(t))
			out := Must(outbox.New(ctx, db, gochannel.NewGoChannel(gochannel.Config{}, nil), outbox.Config{}))(t)
			for _, id := range []string{"aB3x", "Ab3X", "ab3x"} {
				place(t, db, id)
			}
			Exec(t, db, `UPDATE outbox SET unsent = false, subject = `+column)

			resend := outbox.Resend{User: "Ab3X", DryRun: true, Request: servicetest.Why}
			Equal(t, "to resend", Must(out.Resend(ctx, resend, nil))(t).Messages, 1)
			Equal(t, "erased", forget(t, db, "ab3x"), 1)
			Equal(t, "erased", forget(t, db, "aB3x"), 1)
			Equal(t, "kept", Number(t, db, `SELECT count(*) FROM outbox WHERE position('Ab3X' IN payload) > 0`), 1)
		})
	}
}

// Or else the message would reach the bus just after that has been swept.
func TestForgetWaitsForAMessageThatIsBeingPublished(t *testing.T) {
	t.Parallel()
	for name, heldPublish := range map[string]int64{"a new one": 1, "a resend": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var publishes atomic.Int64
			release := make(chan struct{})
			defer close(release)
			s := startSender(servicetest.New(t), func(string, string) error {
				if publishes.Add(1) == heldPublish {
					<-release
				}
				return nil
			})
			place(t, s.DB, "a")
			if heldPublish == 2 {
				sent(t, s, 0)
				servicetest.Job[outbox.Resent](s, "/admin/outbox/resend", outbox.Resend{All: true, Request: servicetest.Why})
			}
			Eventually(t, "the publisher has it", func() bool { return publishes.Load() == heldPublish })

			impatient := Must(s.DB.BeginTx(t.Context(), nil))(t)
			defer func() { Check(t, impatient.Rollback()) }()
			Must(impatient.Exec(`SET LOCAL lock_timeout = 10`))(t)
			_, err := outbox.Forget(t.Context(), impatient, "a", topics)
			Refused(t, err, "lock timeout")
		})
	}
}
