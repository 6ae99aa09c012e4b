package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
)

// A batch that has looked for a tombstone, and found none, must commit before its subject is
// forgotten. Or else what it writes would stay. So each batch shares an advisory lock, which forget takes alone.
//
// A lone message locks only its subject. That is how a slow or stuck handler ends up running,
// so it holds up no other subject's forget. All larger batches share one lock, and are brief.

// severalSubjects names that one lock. A message whose subject nobody can tell takes it too.
const severalSubjects = ""

func subjectLock(subject string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("ledger subject " + strings.ToLower(subject)))
	return int64(hash.Sum64())
}

// lockSubjects is a statement for the start of the batch's transaction.
func (b batch) lockSubjects() string {
	first := b.deliveries[0]
	if first.topic == events.UserForgottenType { // no tombstone applies, and two such batches would deadlock
		return ""
	}
	subject := severalSubjects
	if len(b.deliveries) == 1 {
		subject = b.ledger.subjectOf(first)
	}
	return fmt.Sprintf(`DO 'BEGIN PERFORM pg_advisory_xact_lock_shared(%d); END';`, subjectLock(subject))
}

// lockOutBatches waits for the batches that may hold a message about the subject, and makes new ones wait.
func lockOutBatches(ctx context.Context, tx *sql.Tx, subject string) error {
	return postgres.Exec(ctx, tx, `SELECT pg_advisory_xact_lock($1), pg_advisory_xact_lock($2)`,
		subjectLock(subject), subjectLock(severalSubjects))
}
