// Package zoo holds handlers that are known to be wrong, and some that are known
// to be right. The explorer's tests see it judge each, and the benchmark times that.
package zoo

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
)

// Handler is one exhibit.
type Handler struct {
	Name    string
	Subject explore.Subject

	// Of a wrong one: the faults of its shortest story, and what the rule then finds.
	BrokenBy []explore.Fault
	Found    string
}

var tables = explore.SQL(`
	CREATE TABLE users    (user_id text PRIMARY KEY);
	CREATE TABLE handled  (key text PRIMARY KEY);
	CREATE TABLE grants   (user_id text, amount int);
	CREATE TABLE accounts (user_id text PRIMARY KEY, balance int NOT NULL DEFAULT 0,
	                       plan text, version int NOT NULL DEFAULT 0);
	CREATE TABLE outbox   (user_id text);
	INSERT INTO accounts VALUES ('ann'), ('bob')`)

type (
	builder = func(*explore.Process) message.NoPublishHandlerFunc
	inTx    = func(ctx context.Context, tx *sql.Tx, payload string) error
)

// subject has a message for each payload, and a rule in SQL.
func subject(build builder, query, want string, payloads ...string) explore.Subject {
	s := explore.Subject{Migrate: tables, Handler: build, Rule: explore.Rule{SQL: query, Want: want}}
	for i, payload := range payloads {
		s.Messages = append(s.Messages, message.NewMessage(fmt.Sprint("message-", i+1), []byte(payload)))
	}
	return s
}

// welcome is the task of most handlers here: the message "ann" says that she has registered, and she must get 50.
func welcome(build builder) explore.Subject {
	return subject(build, `SELECT coalesce(sum(amount), 0) FROM grants`, "50", "ann")
}

// deposits are "a" and "b", each of which adds 10 to a balance.
func deposits(build builder) explore.Subject {
	return subject(build, `SELECT balance FROM accounts WHERE user_id = 'ann'`, "20", "a", "b")
}

// welcomeThenSpend is welcome, and then a message with which Ann spends all that she got.
func welcomeThenSpend(build builder) explore.Subject {
	return subject(build, `SELECT sum(amount) FROM grants WHERE amount > 0`, "50", "ann", "spend")
}

// giftCard is a task outside the database: Ann must be sent one gift card.
func giftCard(build builder) explore.Subject {
	return subject(build, `SELECT count(*) FROM explore.calls`, "1", "ann")
}

// plans are two changes of Ann's plan, each with its version.
func plans(build builder) explore.Subject {
	return subject(build, `SELECT plan FROM accounts WHERE user_id = 'ann'`, "gold", "1 silver", "2 gold")
}

// signUp is the task of the sending side: a user is saved if and only if that is published.
func signUp(send, background func(context.Context, *explore.Process) error) explore.Subject {
	return explore.Subject{Migrate: tables, Send: send, Background: background, Rule: explore.Rule{
		Says: "a user is saved if and only if that is published",
		SQL: `SELECT 'saved, but not published' FROM users WHERE user_id NOT IN (SELECT data FROM explore.published)
		      UNION SELECT 'published, but not saved' FROM explore.published WHERE data NOT IN (TABLE users)`,
	}}
}

// transaction gives each message one.
func transaction(handle inTx) builder {
	return func(p *explore.Process) message.NoPublishHandlerFunc {
		return func(m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
				return handle(m.Context(), tx, string(m.Payload))
			})
		}
	}
}

// noTransaction lets each statement commit by itself.
func noTransaction(handle func(ctx context.Context, db *sql.DB, payload string) error) builder {
	return func(p *explore.Process) message.NoPublishHandlerFunc {
		return func(m *message.Message) error { return handle(m.Context(), p.DB, string(m.Payload)) }
	}
}

const (
	grant      = `INSERT INTO grants VALUES ($1, 50)`
	hasGrant   = `SELECT EXISTS (SELECT FROM grants WHERE user_id = $1)`
	markAsDone = `INSERT INTO handled VALUES ($1) ON CONFLICT DO NOTHING`
)
