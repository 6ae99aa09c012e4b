package chaos

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"time"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/stack"
)

// backup is an earlier state of one database: a dump, or a standby that has stopped following.
type backup struct {
	database string
	taken    time.Time
	busHeads int64 // the sum over the topics, just after it was taken

	// open makes a database of it, beside the one that serves.
	open func(context.Context) (successor, error)
}

// successor is a database that is ready to take another's place.
type successor struct {
	url      string
	takeOver func(context.Context) error // while the other is cut off
}

// takeDump runs pg_dump while the services run.
func takeDump(r *run, ctx context.Context, database string, b blow) (bool, error) {
	h := r.hosts[database]
	command := exec.CommandContext(ctx, h.Program("pg_dump"), "--format=custom", h.URL(r.DatabaseName(database)))
	var complaint bytes.Buffer
	command.Stderr = &complaint
	dump, err := command.Output()
	if err != nil {
		return false, fmt.Errorf("pg_dump: %w: %s", err, &complaint)
	}

	open := func(ctx context.Context) (successor, error) { return h.restore(ctx, r.DatabaseName(database), dump) }
	return false, r.keep(ctx, b, backup{database: database, open: open})
}

// restore loads a dump into an empty database, which later gets the name of the one that it replaces.
func (h *host) restore(ctx context.Context, name string, dump []byte) (successor, error) {
	restored, err := h.Create(ctx, "restored")
	if err != nil {
		return successor{}, err
	}
	command := exec.CommandContext(ctx, h.Program("pg_restore"),
		"--single-transaction", "--no-owner", "--dbname", h.URL(restored))
	command.Stdin = bytes.NewReader(dump)
	if output, err := command.CombinedOutput(); err != nil {
		return successor{}, fmt.Errorf("pg_restore: %w: %s", err, output)
	}

	takeOver := func(ctx context.Context) error {
		if err := h.Drop(name); err != nil {
			return err
		}
		if err := h.endSessions(ctx, restored); err != nil {
			return err
		}
		return postgres.Exec(ctx, h.Admin, `ALTER DATABASE "`+restored+`" RENAME TO "`+name+`"`)
	}
	return successor{url: h.URL(restored), takeOver: takeOver}, nil
}

// letStandbyLag starts a standby, and stops its replication. Only one database will fail over to it,
// as if that had a server of its own: if all did, none would be behind the others.
func letStandbyLag(r *run, ctx context.Context, _ string, b blow) (bool, error) {
	database := r.someDatabase(b)
	old := r.hosts[database]
	standby, err := r.startStandby(ctx, old)
	if err != nil {
		return false, err
	}
	if err := standby.stopFollowing(ctx); err != nil {
		return false, err
	}

	takeOver := func(context.Context) error {
		if err := r.moveTo(standby, database); err != nil {
			return err
		}
		return r.endIfUnused(old)
	}
	open := func(ctx context.Context) (successor, error) {
		return successor{url: standby.URL(r.DatabaseName(database)), takeOver: takeOver}, standby.promote(ctx)
	}
	return false, r.keep(ctx, b, backup{database: database, open: open})
}

// stopFollowing goes past the package postgres, which would refuse a standby.
func (h *host) stopFollowing(ctx context.Context) error {
	for _, statement := range []string{`ALTER SYSTEM SET primary_conninfo = ''`, `SELECT pg_reload_conf()`} {
		if _, err := h.Admin.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return stack.Until(ctx, "the standby had stopped following", func() (stopped bool, err error) {
		err = h.Admin.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT FROM pg_stat_wal_receiver)`).Scan(&stopped)
		return stopped, err
	})
}

// keep holds a backup for the fault that follows, and lets in users whom it lacks.
func (r *run) keep(ctx context.Context, b blow, kept backup) error {
	if err := r.readBus(ctx); err != nil {
		return err
	}
	kept.taken = time.Now()
	kept.busHeads = r.past.bus.heads()
	r.backup = &kept
	b.admit()
	return nil
}
