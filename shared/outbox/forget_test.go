package outbox_test

import (
	"database/sql"
	"testing"

	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
)

func TestSubjectsThatDifferInLetterCaseAreTwo(t *testing.T) {
	t.Parallel()
	for name, column := range map[string]string{"as stored today": "subject", "in lower case": "lower(subject)"} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			db := Open(t, URL(t))
			out := Must(outbox.New(ctx, db, gochannel.NewGoChannel(gochannel.Config{}, nil), outbox.Config{}))(t)
			for _, id := range []string{"aB3x", "Ab3X", "ab3x"} {
				e := Must(events.New("/shop", placed, 1, order{ID: id}))(t)
				Check(t, postgres.InTx(ctx, db, func(tx *sql.Tx) error { return outbox.Add(ctx, tx, e) }))
			}
			Exec(t, db, `UPDATE outbox SET unsent = false, subject = `+column)

			resend := outbox.Resend{User: "Ab3X", DryRun: true, Request: servicetest.Why}
			Equal(t, "to resend", Must(out.Resend(ctx, resend, nil))(t).Messages, 1)
			Equal(t, "erased", Must(out.Forget(ctx, placed, "ab3x", nil))(t), 1)
			Equal(t, "erased", Must(out.Forget(ctx, placed, "aB3x", nil))(t), 1)
			Equal(t, "kept", Number(t, db, `SELECT count(*) FROM outbox WHERE position('Ab3X' IN payload) > 0`), 1)
		})
	}
}
