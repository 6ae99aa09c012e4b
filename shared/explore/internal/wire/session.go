package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"example.com/bonuslab/shared/limits"
)

// session is a connection to the server, which one client's connection after another uses as its own.
type session struct {
	socket   net.Conn
	frontend *pgproto3.Frontend
	pid      int64
	settings string            // that it began with
	greeting map[string]string // what the server has said of itself
	status   atomic.Uint32     // a TxStatus

	prepared    map[*prepared]bool // they stay, with their plans, when the session changes hands
	parsing     *prepared          // the one that the server is about to confirm
	hasPrepared bool               // a client has used SQL's own PREPARE
}

// TxStatus says whether a session is in a transaction.
type TxStatus byte

// The statuses, as the protocol writes them.
const (
	Idle    TxStatus = 'I'
	InTx    TxStatus = 'T'
	Aborted TxStatus = 'E'
)

func (s *session) txStatus() TxStatus { return TxStatus(s.status.Load()) }

// receive sends what is waiting, and hands on the server's messages until it is ready again.
// A message is valid only until visit returns.
func (s *session) receive(visit func(pgproto3.BackendMessage)) error {
	if err := s.frontend.Flush(); err != nil {
		return err
	}
	for {
		message, err := s.frontend.Receive()
		if err != nil {
			return err
		}
		if ready, isLast := message.(*pgproto3.ReadyForQuery); isLast {
			s.status.Store(uint32(ready.TxStatus))
			return nil
		}
		visit(message)
	}
}

func ignore(pgproto3.BackendMessage) {}

// exec runs statements of the proxy's own.
func (s *session) exec(statements string) error {
	var refusal error
	s.frontend.Send(&pgproto3.Query{String: statements})
	err := s.receive(func(message pgproto3.BackendMessage) {
		if response, failed := message.(*pgproto3.ErrorResponse); failed {
			refusal = pgconn.ErrorResponseToPgError(response)
		}
	})
	if err != nil {
		return err
	}
	return refusal
}

// discard is DISCARD ALL, less the prepared statements and their plans.
const discard = `
	CLOSE ALL;
	SET SESSION AUTHORIZATION DEFAULT;
	RESET ALL;
	DISCARD TEMP;
	DISCARD SEQUENCES;
	SELECT pg_advisory_unlock_all()`

// sessions are those of one database.
type sessions struct {
	db Database

	mu   sync.Mutex
	idle map[string][]*session // by their settings
}

// lend returns a session that is as good as new, and began with these settings.
func (all *sessions) lend(settings map[string]string) (*session, error) {
	key := fmt.Sprint(settings)
	if s := all.takeIdle(key); s != nil {
		return s, nil
	}

	config, err := pgconn.ParseConfig(all.db.URL())
	if err != nil {
		return nil, err
	}
	maps.Copy(config.RuntimeParams, settings)
	maps.Copy(config.RuntimeParams, all.db.Settings())
	ctx, cancel := context.WithTimeout(context.Background(), limits.ConnectTime)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := conn.SyncConn(ctx); err != nil { // after a slow write, pgconn may still be reading in the background
		return nil, errors.Join(err, conn.Close(ctx))
	}
	raw, err := conn.Hijack()
	if err != nil {
		return nil, err
	}

	s := &session{
		socket:   raw.Conn,
		frontend: pgproto3.NewFrontend(raw.Conn, raw.Conn),
		pid:      int64(raw.PID),
		settings: key,
		greeting: raw.ParameterStatuses,
		prepared: map[*prepared]bool{},
	}
	s.status.Store(uint32(Idle))
	return s, nil
}

func (all *sessions) takeIdle(settings string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	idle := all.idle[settings]
	if len(idle) == 0 {
		return nil
	}
	all.idle[settings] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

// takeBack does to a session what closing it would.
func (all *sessions) takeBack(s *session) {
	statements := discard
	if s.txStatus() != Idle {
		statements = `ROLLBACK;` + statements
	}
	if s.hasPrepared {
		statements += `; DEALLOCATE ALL`
		s.hasPrepared = false
		clear(s.prepared)
	}
	if err := s.exec(statements); err != nil {
		_ = s.socket.Close()
		return
	}

	all.mu.Lock()
	defer all.mu.Unlock()
	all.idle[s.settings] = append(all.idle[s.settings], s)
}

func (all *sessions) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, idle := range all.idle {
		for _, s := range idle {
			_ = s.socket.Close()
		}
	}
	clear(all.idle)
}
