package chaos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/stack"
)

// failover copies a primary to a synchronous standby. Amid traffic it then cuts
// the primary off for good, and promotes the standby. The address leads there
// first, so the services also meet a server that takes no writes.
func failover(r *run, ctx context.Context, _ string, b blow) (promoted bool, err error) {
	old := r.hosts[r.someDatabase(b)]
	standby, err := r.startStandby(ctx, old)
	if err != nil {
		return false, err
	}
	defer func() {
		released := waitForStandbys(context.WithoutCancel(ctx), old, "")
		err = errors.Join(err, released, r.endIfUnused(old))
	}()

	if err := waitForStandbys(ctx, old, "*"); err != nil {
		return false, err
	}
	err = stack.Until(ctx, "the standby had caught up", func() (bool, error) {
		return postgres.One[bool](ctx, old.Admin, `
			SELECT EXISTS (
				SELECT FROM pg_stat_replication
				WHERE sync_state = 'sync' AND flush_lsn >= pg_current_wal_flush_lsn()
			)`)
	})
	if err != nil {
		return false, err
	}

	b.admit()
	wait.Pause(ctx, b.delay, nil)
	for _, database := range r.databasesOn(old) {
		if err := r.moveTo(standby, database); err != nil {
			return false, err
		}
		mend := r.cutOff(database)
		mend()
	}

	wait.Pause(ctx, b.length, nil)
	err = standby.promote(ctx)
	return err == nil, err
}

func (h *host) promote(ctx context.Context) error {
	var promoted bool
	// postgres.One would refuse a standby.
	if err := h.Admin.QueryRowContext(ctx, `SELECT pg_promote()`).Scan(&promoted); err != nil {
		return fmt.Errorf("promote a standby: %w", err)
	}
	if !promoted {
		return errors.New("a standby was not promoted in time")
	}
	return nil
}

// waitForStandbys makes each commit wait for one of the named standbys, or with no name, for none.
func waitForStandbys(ctx context.Context, server *host, names string) error {
	if err := postgres.Exec(ctx, server.Admin, `ALTER SYSTEM SET synchronous_standby_names = '`+names+`'`); err != nil {
		return err
	}
	return postgres.Exec(ctx, server.Admin, `SELECT pg_reload_conf()`)
}

// startStandby returns a server that ends with the run, if not before.
func (r *run) startStandby(ctx context.Context, primary *host) (*host, error) {
	server, end, err := startCopy(ctx, primary.Server)
	if err != nil {
		return nil, fmt.Errorf("start a standby: %w", err)
	}
	standby := &host{Server: server, end: sync.OnceValue(end)}
	r.closers = append(r.closers, standby.end)
	return standby, nil
}

// startCopy lays a copy of the primary out as embeddedpg keeps a server between runs, and starts it.
func startCopy(ctx context.Context, primary *embeddedpg.Server) (_ *embeddedpg.Server, end func() error, err error) {
	fsync, err := postgres.One[string](ctx, primary.Admin, `SHOW fsync`)
	if err != nil {
		return nil, nil, err
	}
	address, err := url.Parse(primary.AdminURL())
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp("", "bonuslab-standby-")
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()

	data := filepath.Join(dir, "postgres")
	backup := exec.CommandContext(ctx, primary.Program("pg_basebackup"), "--dbname", address.String(), "--pgdata", data,
		"--write-recovery-conf", "--checkpoint", "fast", "--no-manifest")
	if fsync == "off" {
		backup.Args = append(backup.Args, "--no-sync")
	}
	if output, err := backup.CombinedOutput(); err != nil {
		return nil, nil, fmt.Errorf("pg_basebackup: %w: %s", err, output)
	}

	password, _ := address.User.Password()
	if err := os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o600); err != nil {
		return nil, nil, err
	}
	if err := handOver(data); err != nil {
		return nil, nil, err
	}

	standby, err := embeddedpg.Start(ctx, embeddedpg.Options{Dir: dir, Settings: map[string]string{"fsync": fsync}})
	return standby, func() error { return errors.Join(standby.Close(), os.RemoveAll(dir)) }, err
}

// handOver gives root's files to the user nobody, as whom PostgreSQL then runs.
func handOver(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	})
}
