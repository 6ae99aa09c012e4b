package zoo

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
)

// Wrong lists the handlers that some schedule breaks.
func Wrong() []Handler {
	by := func(faults ...explore.Fault) []explore.Fault { return faults }
	race := by(explore.Repeat, explore.Switch)
	return []Handler{
		{"no guard", welcome(transaction(noGuard)), by(explore.Crash), "100"},
		{"look then insert", welcome(transaction(lookThenInsert)), race, "100"},
		{"FOR UPDATE on a missing row", welcome(transaction(lockMissingRow)), race, "100"},
		{"WHERE NOT EXISTS", welcome(transaction(whereNotExists[*sql.Tx])), race, "100"},
		{"WHERE NOT EXISTS, no transaction", welcome(noTransaction(whereNotExists[*sql.DB])), race, "100"},
		{"a lock after the snapshot", welcome(noTransaction(lockAfterSnapshot)), race, "100"},
		{"memory as the guard", welcome(memoryAsGuard), by(explore.Crash), "100"},
		{"guard, then effect apart", welcome(noTransaction(guardThenEffect)), by(explore.Crash), "0"},
		{"effect, then guard apart", welcome(noTransaction(effectThenGuard)), by(explore.Crash), "100"},
		{"ack first", welcome(ackFirst), by(explore.Crash), "0"},
		{"the message id as the key", welcome(idAsKey), by(explore.NewID), "100"},
		{"the balance as the guard", welcomeThenSpend(transaction(balanceAsGuard)), by(explore.Repeat), "100"},
		{"read, add, write", deposits(transaction(readAddWrite)), by(explore.Switch), "10"},
		{"last writer wins", plans(transaction(lastWriterWins)), by(explore.Reorder), "silver"},
		{"save then publish", signUp(saveThenPublish, nil), by(explore.Crash), "saved, but not published"},
		{"publish then save", signUp(publishThenSave, nil), by(explore.Crash), "published, but not saved"},
		{"a call inside the transaction", giftCard(callInside), by(explore.Crash), "2"},
		{"a swallowed error", welcome(swallowError), by(explore.Error), "0"},
		{"undo after an error", welcome(noTransaction(undoAfterError)), by(explore.LostReply), "100"},
		{"Watermill's Deduplicator", welcome(deduplicator), by(explore.Error), "0"},
	}
}

func noGuard(ctx context.Context, tx *sql.Tx, user string) error {
	return postgres.Exec(ctx, tx, grant, user)
}

func lookThenInsert(ctx context.Context, tx *sql.Tx, user string) error {
	done, err := postgres.One[bool](ctx, tx, hasGrant, user)
	if err != nil || done {
		return err
	}
	return postgres.Exec(ctx, tx, grant, user)
}

// A row that is not there cannot be locked.
func lockMissingRow(ctx context.Context, tx *sql.Tx, user string) error {
	_, err := postgres.One[int](ctx, tx, `SELECT amount FROM grants WHERE user_id = $1 FOR UPDATE`, user)
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return postgres.Exec(ctx, tx, grant, user)
}

// One statement, but it does not see a row that is not yet committed.
func whereNotExists[Q postgres.Querier](ctx context.Context, q Q, user string) error {
	return postgres.Exec(ctx, q, `
		INSERT INTO grants SELECT $1, 50 WHERE NOT EXISTS (SELECT FROM grants WHERE user_id = $1)`, user)
}

// At REPEATABLE READ, the statement that waits for the lock has already fixed what the transaction sees.
func lockAfterSnapshot(ctx context.Context, db *sql.DB, user string) error {
	return isolated(ctx, db, sql.LevelRepeatableRead, user, advisoryLock)
}

func memoryAsGuard(p *explore.Process) message.NoPublishHandlerFunc {
	welcomed := map[string]bool{}
	return func(m *message.Message) error {
		user := string(m.Payload)
		if welcomed[user] {
			return nil
		}
		if err := postgres.Exec(m.Context(), p.DB, grant, user); err != nil {
			return err
		}
		welcomed[user] = true
		return nil
	}
}

func guardThenEffect(ctx context.Context, db *sql.DB, user string) error {
	first, err := postgres.Changed(ctx, db, markAsDone, user)
	if err != nil || !first {
		return err
	}
	return postgres.Exec(ctx, db, grant, user)
}

func effectThenGuard(ctx context.Context, db *sql.DB, user string) error {
	done, err := postgres.One[bool](ctx, db, `SELECT $1 IN (TABLE handled)`, user)
	if err != nil || done {
		return err
	}
	if err := postgres.Exec(ctx, db, grant, user); err != nil {
		return err
	}
	return postgres.Exec(ctx, db, markAsDone, user)
}

func ackFirst(p *explore.Process) message.NoPublishHandlerFunc {
	return func(m *message.Message) error {
		m.Ack()
		return transaction(insertIsTheCheck)(p)(m)
	}
}

func idAsKey(p *explore.Process) message.NoPublishHandlerFunc {
	return func(m *message.Message) error {
		return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
			first, err := postgres.Changed(m.Context(), tx, markAsDone, m.UUID)
			if err != nil || !first {
				return err
			}
			return postgres.Exec(m.Context(), tx, grant, string(m.Payload))
		})
	}
}

// A balance of 0 does not mean "never granted": the user may have spent it.
func balanceAsGuard(ctx context.Context, tx *sql.Tx, payload string) error {
	from, amount := 0, 50
	if payload == "spend" {
		from, amount = 50, -50
	}
	return postgres.Exec(ctx, tx, `
		WITH changed AS (UPDATE accounts SET balance = balance + $2
		                 WHERE user_id = 'ann' AND balance = $1 RETURNING user_id)
		INSERT INTO grants SELECT user_id, $2 FROM changed`, from, amount)
}

func readAddWrite(ctx context.Context, tx *sql.Tx, deposit string) error {
	first, err := postgres.Changed(ctx, tx, markAsDone, deposit)
	if err != nil || !first {
		return err
	}
	balance, err := postgres.One[int](ctx, tx, `SELECT balance FROM accounts WHERE user_id = 'ann'`)
	if err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, `UPDATE accounts SET balance = $1 WHERE user_id = 'ann'`, balance+10)
}

func lastWriterWins(ctx context.Context, tx *sql.Tx, change string) error {
	_, plan, _ := strings.Cut(change, " ")
	return postgres.Exec(ctx, tx, `UPDATE accounts SET plan = $1 WHERE user_id = 'ann'`, plan)
}

func saveThenPublish(ctx context.Context, p *explore.Process) error {
	if err := postgres.Exec(ctx, p.DB, `INSERT INTO users VALUES ('ann')`); err != nil {
		return err
	}
	return p.Publisher.Publish("user.registered", message.NewMessage("1", []byte("ann")))
}

func publishThenSave(ctx context.Context, p *explore.Process) error {
	if err := p.Publisher.Publish("user.registered", message.NewMessage("1", []byte("ann"))); err != nil {
		return err
	}
	return postgres.Exec(ctx, p.DB, `INSERT INTO users VALUES ('ann')`)
}

// A rollback takes back the guard, but not the call.
func callInside(p *explore.Process) message.NoPublishHandlerFunc {
	return transaction(func(ctx context.Context, tx *sql.Tx, user string) error {
		first, err := postgres.Changed(ctx, tx, markAsDone, user)
		if err != nil || !first {
			return err
		}
		return p.Call("send a gift card to " + user)
	})(p)
}

func swallowError(p *explore.Process) message.NoPublishHandlerFunc {
	return func(m *message.Message) error {
		_ = transaction(insertIsTheCheck)(p)(m) // "it was probably a duplicate"
		return nil
	}
}

// It frees the key "so that the retry can work". But a commit that reports an error may have succeeded.
func undoAfterError(ctx context.Context, db *sql.DB, user string) error {
	took := false
	err := postgres.InTx(ctx, db, func(tx *sql.Tx) (err error) {
		took, err = postgres.Changed(ctx, tx, markAsDone, user)
		if err != nil || !took {
			return err
		}
		return postgres.Exec(ctx, tx, grant, user)
	})
	if err != nil && took {
		return errors.Join(err, postgres.Exec(ctx, db, `DELETE FROM handled WHERE key = $1`, user))
	}
	return err
}

// The handler is right. The middleware notes a message before the handler has succeeded, and so drops the retry.
func deduplicator(p *explore.Process) message.NoPublishHandlerFunc {
	p.AddMiddleware((&middleware.Deduplicator{Repository: seenKeys{}, Timeout: time.Minute}).Middleware)
	return transaction(insertIsTheCheck)(p)
}

// seenKeys is the Deduplicator's own store, without the goroutine that never ends.
type seenKeys map[string]bool

func (s seenKeys) IsDuplicate(_ context.Context, key string) (bool, error) {
	seen := s[key]
	s[key] = true
	return seen, nil
}
