package migrate

import (
	"context"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

// applicationName marks the migrating session in pg_stat_activity. A database has one at a time.
const applicationName = "migration"

// watch logs that a file is slow, and who is in its way. stop returns the latest lock that it waited for, or "".
// Call stop after the file's transaction has ended: behind a pooler, the watcher may be waiting for that connection.
func (r run) watch(ctx context.Context, f file) (stop func() (awaited string)) {
	ctx, cancel := context.WithCancel(ctx)
	latest := make(chan string, 1)
	go func() { latest <- r.logWaits(ctx, f) }()
	return func() string {
		cancel()
		return <-latest
	}
}

func (r run) logWaits(ctx context.Context, f file) (latest string) {
	wait.Pause(ctx, limits.Poll, nil)
	if ctx.Err() != nil {
		return ""
	}
	r.Log.Info("a migration is under way", "migration", f.name)
	for ctx.Err() == nil {
		awaited := r.awaitedLock(ctx)
		if awaited != "" && awaited != latest {
			r.Log.Warn("a migration waits for a lock", "migration", f.name, "waits_for", awaited)
			latest = awaited
		}
		wait.Pause(ctx, limits.TableLockWait/4, nil)
	}
	return latest
}

// awaitedLock is "" if there is none, or on an error. It leaves out a wait
// that has just begun, in which ordinary traffic is still in the way.
func (r run) awaitedLock(ctx context.Context) (awaited string) {
	_ = r.db.QueryRowContext(ctx, `
		SELECT format('a lock on %s, held by process %s',
			coalesce(relation::regclass::text, 'a row or a transaction'), array_to_string(pids, ', '))
		FROM pg_locks JOIN pg_stat_activity USING (pid), pg_blocking_pids(pid) AS pids
		WHERE (datname, application_name) = (current_database(), $1)
		AND waitstart < now() - interval '100 ms' AND pids <> '{}'`,
		applicationName).Scan(&awaited)
	return awaited
}
