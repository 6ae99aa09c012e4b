package service

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// A restore, or a failover to a standby that lags, makes a database older than the bus.
// The bus still knows what the service has read and sent since. So the service
//
//  1. notices that it is on another server, inside each transaction (recovery_gate.go),
//  2. compares its database with the bus (compare.go, and FindLost in the outbox),
//  3. closes if it is behind (recovery_decide.go),
//  4. puts its own events back, reads its gaps again, and opens (catch_up.go).

// recovery is what one replica keeps in memory for that. All that matters is in the table service_recovery.
type recovery struct {
	replica   string        // its name as the holder of the lease
	meeting   chan struct{} // a lock, so that one caller compares while the others wait
	wake      chan struct{}
	asked     atomic.Bool // for a comparison, ahead of its time
	wasClosed atomic.Bool // at the watcher's last look
}

func newRecovery() *recovery {
	return &recovery{replica: events.NewID(), meeting: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
}

func (r *recovery) askToCompare() {
	r.asked.Store(true)
	wait.Wake(r.wake)
}

// doubt is why a database may have lost its past, until it has been compared with the bus.
type doubt string

const (
	noDoubt   doubt = ""
	unmet     doubt = "unmet"     // it is new, or from a release that noted no server
	restarted doubt = "restarted" // most likely that is all; but a copy of its files looks the same
	replaced  doubt = "replaced"  // it was restored from a dump, or has failed over
)

// standing is how the database stands to the bus, as far as that is known.
type standing struct {
	Server     string // that has answered
	IsMet      bool   // the rest was written on that server, since its latest start
	Identity   string
	Doubt      doubt
	CatchingUp bool
	Failing    bool
	Stuck      bool
	GaveUp     bool
}

// thisDatabase is SQL about the row of service_recovery. A dump that is restored gets other ids.
const thisDatabase = `(SELECT oid FROM pg_database WHERE datname = current_database()), tableoid`

func readStanding(ctx context.Context, q postgres.Querier) (standing, error) {
	return postgres.One[standing](ctx, q, `
		SELECT answers, answers = server, identity, doubt, operation IS NOT NULL, failing, stuck, gave_up
		FROM service_recovery,
		concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), `+thisDatabase+`) AS answers`)
}

// isBehind says that handlers must wait: what they would build on may be missing.
func (st standing) isBehind() bool { return st.Doubt == replaced || st.CatchingUp }

// isClosed says that requests must wait. A service that is stuck still reads messages, which may be what it lacks.
func (st standing) isClosed() bool { return st.isBehind() || st.Stuck }

// watchPast is the worker that compares the database with the bus, and catches up.
func (s *Service) watchPast(ctx context.Context) error {
	w := watcher{Service: s, keeping: map[string]bool{}}
	for ctx.Err() == nil {
		if err := w.look(ctx); err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot compare the database with the bus, or catch up; trying again", "error", err)
		}
		wait.Pause(ctx, limits.Poll, s.recovery.wake)
	}
	return nil
}

type watcher struct {
	*Service
	compared, logged time.Time
	keeping          map[string]bool // by topic: whether the bus keeps its messages for a gap
}

func (w *watcher) look(ctx context.Context) error {
	st, err := w.meetServer(ctx)
	if err != nil {
		return err
	}
	w.recovery.wasClosed.Store(st.isClosed())
	isAsked := w.recovery.asked.Swap(false)
	if !isAsked && st.Doubt == noDoubt && !st.CatchingUp && time.Since(w.compared) < limits.CompareEvery {
		return nil
	}

	w.compared = time.Now()
	ctx = w.onlyOn(ctx, st.Server)
	if err := w.compare(ctx, st.Doubt); err != nil {
		if st.Failing { // most likely because the bus is down, which is no reason to give anything up
			return errors.Join(err, postgres.Exec(ctx, w.DB, `UPDATE service_recovery SET failing = false`))
		}
		return err
	}
	if err := w.endDoubt(ctx, st.Doubt); err != nil {
		return err
	}
	w.keepGapsOnBus(ctx)
	if err := w.catchUp(ctx); err != nil {
		return err
	}
	w.keepGapsOnBus(ctx)
	if time.Since(w.logged) >= 2*limits.CompareEvery {
		w.logged = time.Now()
		w.logLosses(ctx)
	}
	return nil
}

func (s *Service) endDoubt(ctx context.Context, compared doubt) error {
	if compared == noDoubt {
		return nil
	}
	return postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error {
		return postgres.Exec(ctx, tx, `UPDATE service_recovery SET doubt = '' WHERE doubt = $1`, compared)
	})
}

// logLosses says what needs an operator. What it cannot read now, it says the next time.
func (s *Service) logLosses(ctx context.Context) {
	report, _ := s.reportRecovery(ctx)
	for _, sentence := range report.Losses {
		s.Log.Error(sentence)
	}
	for _, topic := range s.readTopics() {
		if missing, _ := s.missing(ctx, topic); missing > 0 {
			s.Log.Error("hole: messages were gone from the bus before they were read; "+
				"have their senders resend, then run "+s.Name+" clear-holes", "topic", topic, "missing", missing)
		}
		if warning, _ := s.strayWarning(ctx, topic); warning != "" {
			s.Log.Warn(warning, "topic", topic)
		}
	}
}

// readTopics are those that this replica reads.
func (s *Service) readTopics() []string {
	if s.Ledger == nil {
		return nil
	}
	return s.Ledger.Types()
}
