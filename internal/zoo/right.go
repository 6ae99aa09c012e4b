package zoo

import (
	"context"
	"database/sql"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
)

// Right lists the handlers that no schedule breaks.
func Right() []Handler {
	return []Handler{
		{Name: "the insert is the check", Subject: welcome(transaction(insertIsTheCheck))},
		{Name: "an advisory lock", Subject: welcome(transaction(advisoryLock))},
		{Name: "a table lock", Subject: welcome(transaction(tableLock))},
		{Name: "FOR UPDATE on a row that exists", Subject: welcome(transaction(rowLock))},
		{Name: "a serializable retry", Subject: welcome(noTransaction(serializableRetry))},
		{Name: "the database adds", Subject: deposits(transaction(databaseAdds))},
		{Name: "the newest version wins", Subject: plans(noTransaction(newestWins))},
		{Name: "an outbox", Subject: signUp(saveWithOutbox, forward)},
	}
}

func insertIsTheCheck(ctx context.Context, tx *sql.Tx, user string) error {
	first, err := postgres.Changed(ctx, tx, markAsDone, user)
	if err != nil || !first {
		return err
	}
	return postgres.Exec(ctx, tx, grant, user)
}

func advisoryLock(ctx context.Context, tx *sql.Tx, user string) error {
	if err := postgres.Exec(ctx, tx, `SELECT pg_advisory_xact_lock(hashtext($1))`, user); err != nil {
		return err
	}
	return lookThenInsert(ctx, tx, user)
}

func tableLock(ctx context.Context, tx *sql.Tx, user string) error {
	if err := postgres.Exec(ctx, tx, `LOCK grants IN EXCLUSIVE MODE`); err != nil {
		return err
	}
	return lookThenInsert(ctx, tx, user)
}

func rowLock(ctx context.Context, tx *sql.Tx, user string) error {
	if err := postgres.Exec(ctx, tx, `SELECT FROM accounts WHERE user_id = $1 FOR UPDATE`, user); err != nil {
		return err
	}
	return lookThenInsert(ctx, tx, user)
}

func serializableRetry(ctx context.Context, db *sql.DB, user string) error {
	for {
		err := isolated(ctx, db, sql.LevelSerializable, user, lookThenInsert)
		if !postgres.Deadlocked(err) {
			return err
		}
	}
}

func isolated(ctx context.Context, db *sql.DB, level sql.IsolationLevel, payload string, handle inTx) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: level})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := handle(ctx, tx, payload); err != nil {
		return err
	}
	return tx.Commit()
}

func databaseAdds(ctx context.Context, tx *sql.Tx, deposit string) error {
	return postgres.Exec(ctx, tx, `
		WITH first AS (`+markAsDone+` RETURNING key)
		UPDATE accounts SET balance = balance + 10 FROM first WHERE user_id = 'ann'`, deposit)
}

func newestWins(ctx context.Context, db *sql.DB, change string) error {
	version, plan, _ := strings.Cut(change, " ")
	return postgres.Exec(ctx, db, `
		UPDATE accounts SET version = $1, plan = $2 WHERE user_id = 'ann' AND version < $1`, version, plan)
}

func saveWithOutbox(ctx context.Context, p *explore.Process) error {
	return postgres.InTx(ctx, p.DB, func(tx *sql.Tx) error {
		if err := postgres.Exec(ctx, tx, `INSERT INTO users VALUES ('ann')`); err != nil {
			return err
		}
		return postgres.Exec(ctx, tx, `INSERT INTO outbox VALUES ('ann')`)
	})
}

// forward publishes, and only then commits the removal.
func forward(ctx context.Context, p *explore.Process) error {
	return postgres.InTx(ctx, p.DB, func(tx *sql.Tx) error {
		users, err := postgres.Select[string](ctx, tx, `DELETE FROM outbox RETURNING user_id`)
		if err != nil {
			return err
		}
		for _, user := range users {
			if err := p.Publisher.Publish("user.registered", message.NewMessage(user, []byte(user))); err != nil {
				return err
			}
		}
		return nil
	})
}

// Long is a right handler of ten statements, with three messages that have nothing to do with each other.
func Long() explore.Subject {
	const rule = `SELECT user_id, balance, (SELECT count(*) FROM grants g WHERE g.user_id = a.user_id)
		FROM accounts a WHERE plan = 'gold' ORDER BY 1`
	return subject(transaction(tenStatements), rule, "cy, 50, 1 \n dee, 50, 1 \n eve, 50, 1", "cy", "dee", "eve")
}

func tenStatements(ctx context.Context, tx *sql.Tx, user string) error {
	first, err := postgres.Changed(ctx, tx, markAsDone, user)
	if err != nil || !first {
		return err
	}
	for _, statement := range []string{
		`INSERT INTO users VALUES ($1)`,
		`INSERT INTO accounts VALUES ($1)`,
		`SELECT FROM accounts WHERE user_id = $1 FOR UPDATE`,
		hasGrant,
		grant,
		`UPDATE accounts SET balance = balance + 50 WHERE user_id = $1`,
		`UPDATE accounts SET plan = 'gold', version = version + 1 WHERE user_id = $1`,
		`SELECT balance FROM accounts WHERE user_id = $1`,
		`INSERT INTO outbox VALUES ($1)`,
	} {
		if err := postgres.Exec(ctx, tx, statement, user); err != nil {
			return err
		}
	}
	return nil
}
