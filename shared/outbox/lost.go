package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// Lost is a message that the database has sent and then lost, with all that its transaction wrote.
type Lost struct {
	Topic   string `json:"topic"`
	Subject string `json:"subject"`
}

// putBackAtOnce keeps a transaction's savepoints within the 64 that PostgreSQL tracks cheaply.
const putBackAtOnce = 50

// PutBackLost hands the next messages that [Outbox.FindLost] has found to putBack, oldest first.
// That says whether their effect is back in tx; if not, they are reported by [Outbox.Status].
// One that fails is undone and goes to the end of the line. Its error comes as failure, and tx can still commit.
func PutBackLost(
	ctx context.Context, tx *sql.Tx, putBack func(events.Envelope) (isBack bool, _ error),
) (failure, _ error) {
	type row struct {
		Number  int64
		Payload []byte
	}
	rows, err := postgres.Select[row](ctx, tx, `
		SELECT number, (SELECT payload FROM outbox WHERE number = l.number) FROM outbox_lost l WHERE NOT for_good
		ORDER BY failures, created_at, number LIMIT $1 FOR UPDATE`, putBackAtOnce)
	if err != nil {
		return nil, err
	}
	for _, r := range rows {
		if err := postgres.Exec(ctx, tx, `SAVEPOINT put_back`); err != nil {
			return nil, err
		}
		e, _ := events.Parse(r.Payload) // it was sound when it was found
		isBack, err := putBack(e)
		if err != nil {
			failure = fmt.Errorf("put back %s %s: %w", e.Type, e.ID, err)
		}
		if err := notePutBack(ctx, tx, r.Number, isBack, err); err != nil {
			return nil, errors.Join(failure, err)
		}
	}
	return failure, nil
}

func notePutBack(ctx context.Context, tx *sql.Tx, number int64, isBack bool, failure error) error {
	end := `RELEASE put_back`
	note := `UPDATE outbox_lost SET for_good = true WHERE number = $1`
	switch {
	case failure != nil:
		end = `ROLLBACK TO put_back; RELEASE put_back`
		note = `UPDATE outbox_lost SET failures = failures + 1 WHERE number = $1`
	case isBack:
		note = `DELETE FROM outbox_lost WHERE number = $1`
	}
	if err := postgres.Exec(ctx, tx, end); err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, note, number)
}

func (o *Outbox) listLost(ctx context.Context) ([]Lost, error) {
	return postgres.Select[Lost](ctx, o.db,
		`SELECT topic, subject FROM outbox_lost ORDER BY number LIMIT $1`, limits.Listed)
}
