package sandbox

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync"

	"example.com/bonuslab/shared/postgres"
)

// DB is a copy of the template.
type DB struct {
	Pool *sql.DB // for reading the outcome of a schedule

	connector driver.Connector
	own       *sql.DB // one connection, for which no trigger fires
	resets    int

	mu   sync.Mutex
	idle []*Session
}

func open(url string) (*DB, error) {
	connector, err := postgres.Connector(url)
	if err != nil {
		return nil, err
	}
	d := &DB{Pool: postgres.Pool(connector), connector: connector, own: sql.OpenDB(connector)}
	d.own.SetMaxOpenConns(1)
	return d, nil
}

// Close ends the connections.
func (d *DB) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.idle {
		_ = s.Close()
	}
	_ = d.own.Close()
	_ = d.Pool.Close()
}

// Deleted rows stay in a table's files and slow it down.
// TRUNCATE removes them, but takes as long as several schedules.
const (
	truncateEvery = 100
	truncate      = `DO $$ BEGIN EXECUTE coalesce((
		SELECT 'TRUNCATE ' || string_agg(name, ', ') || ' CASCADE'
		FROM explore.tables WHERE pg_relation_size(oid) > 0
	), ''); END $$;`
)

// Reset puts the rows and the sequences back to where the migrations left them.
func (d *DB) Reset(ctx context.Context) error {
	statements := `SET session_replication_role = replica;`
	d.resets++
	if d.resets%truncateEvery == 0 {
		statements += truncate
	}
	if err := postgres.Exec(ctx, d.own, statements+`SELECT explore.reset()`); err != nil {
		return fmt.Errorf("reset the database: %w", err)
	}
	return nil
}

// CheckTables refuses a table that has been made since the migrations, because Reset would leave its rows.
func (d *DB) CheckTables(ctx context.Context) error {
	made, err := postgres.Select[string](ctx, d.own, `
		SELECT oid::regclass::text FROM pg_class
		WHERE relkind IN ('r', 'S') AND relpersistence <> 't' AND oid NOT IN (TABLE explore.known)
		ORDER BY relkind DESC, 1`)
	if err != nil {
		return err
	}
	if len(made) > 0 {
		return fmt.Errorf("the handler creates %s, which would outlast each schedule; create it in Subject.Migrate",
			made[0])
	}
	return nil
}

// Blockers says, for each of the sessions that waits for a lock, which sessions it waits for.
func (d *DB) Blockers(ctx context.Context, pids []int64) (map[int64][]int64, error) {
	type wait struct{ Waiter, Holder int64 }
	blockers := map[int64][]int64{}
	add := func(w wait) { blockers[w.Waiter] = append(blockers[w.Waiter], w.Holder) }
	err := postgres.Each(ctx, d.own, add,
		`SELECT pid, unnest(pg_blocking_pids(pid)) FROM unnest($1::int[]) AS pid`, postgres.List(pids))
	return blockers, err
}

// Cancel interrupts a session's statement.
func (d *DB) Cancel(ctx context.Context, s *Session) error {
	return postgres.Exec(ctx, d.own, `SELECT pg_cancel_backend($1)`, s.PID)
}

// Terminate ends a session, whatever it is doing.
func (d *DB) Terminate(s *Session) {
	// If this fails, dropping the database ends it.
	_ = postgres.Exec(context.Background(), d.own, `SELECT pg_terminate_backend($1, 5000)`, s.PID)
}

// Session is a connection that one process after another uses as its own.
// Connecting anew would take longer than a whole schedule.
type Session struct {
	postgres.Conn
	PID int64
}

// Driver is that of the sessions.
func (d *DB) Driver() driver.Driver { return d.connector.Driver() }

// Session returns one that is as good as new.
func (d *DB) Session(ctx context.Context) (*Session, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.idle) - 1; last >= 0 {
		s := d.idle[last]
		d.idle = d.idle[:last]
		return s, nil
	}

	conn, err := d.connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{Conn: conn.(postgres.Conn)}
	s.PID, err = backendPID(ctx, s.Conn)
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func backendPID(ctx context.Context, conn postgres.Conn) (int64, error) {
	rows, err := conn.QueryContext(ctx, `SELECT pg_backend_pid()`, nil)
	if err != nil {
		return 0, err
	}
	defer rows.Close()

	row := make([]driver.Value, 1)
	if err := rows.Next(row); err != nil {
		return 0, err
	}
	return row[0].(int64), nil
}

// forget is DISCARD ALL, less the prepared statements and their plans.
const forget = `
	CLOSE ALL;
	SET SESSION AUTHORIZATION DEFAULT;
	RESET ALL;
	UNLISTEN *;
	DISCARD TEMP;
	DISCARD SEQUENCES;
	SELECT pg_advisory_unlock_all()`

// Release takes back a session that has no transaction open, and does what closing it would.
func (d *DB) Release(s *Session) {
	if _, err := s.ExecContext(context.Background(), forget, nil); err != nil {
		_ = s.Close()
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, s)
}
