package ledger

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Retry is a delivery that waits in a contract's queue for another try.
type Retry struct {
	Consumer string    `json:"consumer"`
	Source   string    `json:"source"`
	ID       string    `json:"id"`
	Type     string    `json:"type"`
	Subject  string    `json:"subject"`
	Cause    Cause     `json:"cause"`
	Reason   string    `json:"reason"` // the latest error
	Failures int       `json:"failed_attempts"`
	Since    time.Time `json:"since"`
	Next     time.Time `json:"next"`
}

// causeColumn completes the cause of a row q that has had no try, or has had it from release 682f410.
const causeColumn = `CASE WHEN cause <> '' THEN cause WHEN attempts > 0 THEN 'locked' ELSE 'behind' END`

// retryColumns are a Retry, from ledger_queue q and ledger_inbox i.
const retryColumns = `consumer, source, id, type, coalesce(q.subject, ''), ` + causeColumn + `,
	CASE WHEN last_error <> '' THEN last_error WHEN attempts > 0 THEN 'it has met a lock'
	     ELSE 'an earlier message about its subject goes first' END,
	failures, at, due_at`

const shownRetries = 3

// nextRetries are the few of each contract that are due first. Of those that are due together, the failing one leads.
func (l *Ledger) nextRetries(ctx context.Context) ([]Retry, error) {
	return postgres.Select[Retry](ctx, l.db, `
		SELECT `+retryColumns+` FROM ledger_contracts, LATERAL (
			SELECT * FROM ledger_queue WHERE consumer = name AND `+isWaiting+` ORDER BY due_at, number LIMIT $1
		) q, LATERAL (SELECT source, id, type FROM ledger_inbox WHERE number = q.inbox LIMIT 1) i
		ORDER BY consumer, due_at, q.number`, shownRetries)
}

// retriesOf lists the waiting deliveries of some messages.
func (l *Ledger) retriesOf(ctx context.Context, of Selection, most int64) ([]Retry, error) {
	return postgres.Select[Retry](pgtx.With(ctx, pgtx.ByIndex), l.db, `
		SELECT `+retryColumns+`
		FROM ledger_inbox i, LATERAL (SELECT * FROM ledger_queue WHERE inbox = i.number OFFSET 0) q
		WHERE `+selected+` AND `+isWaiting+` ORDER BY q.number LIMIT $4`, of.Source, of.ID, of.User, most)
}

// RetryCount is how many deliveries of one contract wait for one cause.
type RetryCount struct {
	Consumer string
	Cause    Cause
	Count    int64
	Age      float64 // of the oldest, in seconds
}

// CountRetries counts all that wait, for metrics. Its time grows with their number.
// Each contract has at least its count for Failed, which may be 0.
func (l *Ledger) CountRetries(ctx context.Context) ([]RetryCount, error) {
	return postgres.Select[RetryCount](ctx, l.db, `
		SELECT consumer, cause, count(at), coalesce(extract(epoch FROM now() - min(at)), 0) FROM (
			SELECT consumer, `+causeColumn+` AS cause, at FROM ledger_queue q WHERE `+isWaiting+`
			UNION ALL SELECT name, $1, NULL FROM ledger_contracts WHERE retired_at IS NULL
		) waiting GROUP BY consumer, cause`, Failed)
}

// RetryNow asks for what waits to be tried at once. With no contract and no user, that is all of it.
type RetryNow struct {
	Consumer          string `json:"consumer" env:"-" placeholder:"C" help:"Only this contract's, such as welcome-bonus@1."`
	User              string `json:"user" env:"-" placeholder:"ID" help:"Only those about one user, or whatever else their subject is."`
	operation.Request `embed:""`
}

// Retried is the result of RetryNow.
type Retried struct {
	operation.Operation
	Deliveries int64 `json:"deliveries"`
	Calls      int64 `json:"calls"` // external ones
}

func (l *Ledger) retryNow(ctx context.Context, r RetryNow, _ httpapi.Progress) (result Retried, err error) {
	which, err := l.checkRetry(ctx, &r)
	if err != nil {
		return result, err
	}
	result.Operation, err = l.runOperation(ctx, r.Request, "retry", which, func(tx *sql.Tx, op operation.Operation) error {
		counts, err := postgres.One[struct{ Deliveries, Calls int64 }](ctx, tx, `
			WITH deliveries AS (
				UPDATE ledger_queue SET due_at = least(due_at, $3), operation = coalesce(operation, $4)
				WHERE (consumer, number) IN (
					SELECT consumer, number FROM ledger_queue
					WHERE `+isWaiting+` AND $1 IN ('', consumer) AND $2 IN ('', subject) FOR UPDATE SKIP LOCKED)
				RETURNING true
			), calls AS (
				UPDATE ledger_intents SET due_at = least(due_at, now())
				WHERE state IN ('pending', 'calling') AND (state = 'pending' OR idempotent) AND $1 IN ('', consumer)
				AND ($2 = '' OR inbox IN (SELECT number FROM ledger_inbox WHERE subject = $2))
				RETURNING true
			)
			SELECT (SELECT count(*) FROM deliveries), (SELECT count(*) FROM calls)`,
			r.Consumer, r.User, l.config.Clock.Now(), op.ID)
		result.Deliveries = counts.Deliveries
		result.Calls = counts.Calls
		return err
	})
	if err != nil {
		return Retried{}, err
	}

	wait.Wake(l.hasRetries)
	for _, c := range l.enabled() {
		if r.Consumer == "" || r.Consumer == c.name {
			c.breaker.reset()
			wait.Wake(c.hasCalls)
		}
	}
	return result, nil
}

// checkRetry tidies the request, and returns what it selects, in words.
func (l *Ledger) checkRetry(ctx context.Context, r *RetryNow) (string, error) {
	which := "all contracts"
	r.Consumer = contractAsTyped(r.Consumer)
	if r.Consumer != "" {
		_, err := postgres.One[bool](ctx, l.db, `SELECT true FROM ledger_contracts WHERE name = $1`, r.Consumer)
		if err != nil {
			return "", problem.IfNoRows(err, neverRan(r.Consumer))
		}
		which = r.Consumer
	}
	if r.User == "" {
		return which, nil
	}
	of := Selection{User: r.User}
	if err := of.check(); err != nil {
		return "", err
	}
	r.User = of.User
	return which + ", user " + text.Quote(r.User), nil
}

func contractAsTyped(name string) string {
	return strings.ToLower(text.Short(strings.TrimSpace(name), limits.IDBytes))
}

func neverRan(contract string) string {
	return "no contract " + text.Quote(contract) + " has run on this database"
}
