package stack

import (
	"context"
	"os"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

// CrashPostgres kills one backend of an embedded server. The server then
// kills all the others and recovers from its write-ahead log, as after any
// crash. CrashPostgres returns when it accepts connections again.
func CrashPostgres(ctx context.Context, server *embeddedpg.Server) error {
	const checkpointer = `SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'`
	victim, err := postgres.OpenURL(ctx, server.URL("postgres"))
	if err != nil {
		return err
	}
	defer victim.Close()
	pids, err := postgres.One[struct{ Victim, Checkpointer int }](ctx, victim,
		`SELECT pg_backend_pid(), (`+checkpointer+`)`)
	if err != nil {
		return err
	}

	backend, err := os.FindProcess(pids.Victim)
	if err != nil {
		return err
	}
	if err := backend.Kill(); err != nil {
		return err
	}

	return Until(ctx, "PostgreSQL had recovered", func() (bool, error) {
		pid, err := postgres.One[int](ctx, server.Admin, checkpointer)
		return pid != pids.Checkpointer, err
	})
}
