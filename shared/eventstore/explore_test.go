package eventstore_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
)

// writes are what a message can ask for.
var writes = map[string]func(context.Context, *sql.Tx) error{
	"append": func(ctx context.Context, tx *sql.Tx) error { return appendFast(ctx, tx, "a", put(5)) },
	"fill if new": func(ctx context.Context, tx *sql.Tx) error {
		_, _, err := jars.Update(ctx, tx, "a", func(j Jar) ([]JarEvent, error) {
			if j.Version > 0 {
				return nil, nil
			}
			return []JarEvent{put(3), put(2)}, nil
		})
		return err
	},
	"take 10": takeIfThere(10),
	"take 20": takeIfThere(20),
}

func takeIfThere(coins int64) func(context.Context, *sql.Tx) error {
	return func(ctx context.Context, tx *sql.Tx) error {
		_, _, err := jars.Update(ctx, tx, "a", take(coins))
		if errors.Is(err, errTooFew) {
			return nil
		}
		return err
	}
}

// writer guards itself with the message's id, as a receipt would.
func writer(p *explore.Process) message.NoPublishHandlerFunc {
	return func(m *message.Message) error {
		ctx := m.Context()
		err := postgres.InTx(ctx, p.DB, func(tx *sql.Tx) error {
			first, err := postgres.Changed(ctx, tx, `INSERT INTO seen VALUES ($1) ON CONFLICT DO NOTHING`, m.UUID)
			if err != nil || !first {
				return err
			}
			return writes[string(m.Payload)](ctx, tx)
		})
		if pgerr.Code(err) == "23505" { // a second delivery would hide that
			panic("two writers have taken one version")
		}
		return err
	}
}

func TestNoScheduleOfTwoWritersAndACrashBreaksAStream(t *testing.T) {
	const ( // each jar has 30 coins
		oneEvent     = `INSERT INTO jar_events VALUES ('a', 1, now(), 'put', 30);`
		thirtyEvents = `INSERT INTO jar_events SELECT 'a', generate_series(1, 30), now(), 'put', 1;`
		itsRow       = `INSERT INTO jars VALUES ('a', 30)`
	)
	for name, c := range map[string]struct{ before, write, want string }{
		"two appends begin it":        {write: "append", want: "10, 2, 2"},
		"two updates begin it":        {write: "fill if new", want: "5, 2, 2"},
		"one can take":                {oneEvent + itsRow, "take 20", "10, 2, 2"},
		"one can take, at a snapshot": {thirtyEvents + itsRow, "take 20", "10, 31, 31"},
		"both take, with no row":      {thirtyEvents, "take 10", "10, 32, 32"},
	} {
		t.Run(name, func(t *testing.T) {
			explore.Test(t, explore.Subject{
				Migrate: func(ctx context.Context, db *sql.DB) error {
					if err := migrate(ctx, db); err != nil {
						return err
					}
					return postgres.Exec(ctx, db, `CREATE TABLE seen (id text PRIMARY KEY);`+c.before)
				},
				Handler:  writer,
				Messages: []*message.Message{message.NewMessage("1", []byte(c.write)), message.NewMessage("2", []byte(c.write))},
				Rule: explore.Rule{Want: c.want, Go: func(ctx context.Context, s explore.State) (string, error) {
					report, err := jars.Audit(ctx, s.DB, nil)
					if err != nil || report.Mismatched > 0 {
						return "mismatched", err
					}
					return postgres.One[string](ctx, s.DB, `
						SELECT concat_ws(', ', (SELECT coins FROM jars), count(*), max(version)) FROM jar_events`)
				}},
				Bounds: explore.Bounds{Faults: 2, Without: []explore.Fault{explore.NewID, explore.Repeat, explore.Error}},
			})
		})
	}
}
