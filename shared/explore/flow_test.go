package explore_test

import (
	"context"
	"database/sql"
	"io"
	"net/http"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// grantOncePerID trusts the id of a message.
func grantOncePerID(p *explore.Process) message.NoPublishHandlerFunc {
	return func(m *message.Message) error {
		return statements(forUser(m.UUID, grantOnce))(p, m)
	}
}

func TestWhatAHandlerPublishesReachesTheNextOne(t *testing.T) {
	t.Parallel()
	pair := func(id func(cause *message.Message) string) explore.Subject {
		s := subject(func(p *explore.Process, m *message.Message) error {
			return p.Publisher.Publish("pay", message.NewMessage(id(m), m.Payload))
		}, "ann")
		s.Subscribers = map[string]func(*explore.Process) message.NoPublishHandlerFunc{"pay": grantOncePerID}
		s.Bounds.Faults = 2
		return s
	}

	fresh := pair(func(*message.Message) string { return events.NewID() })
	Contains(t, words(search(t, fresh)), "Failed", "gets message 3, from pay: ann", "Found: 100")

	derived := pair(func(cause *message.Message) string { return "pay-" + string(cause.Payload) })
	Equal(t, "with a derived id", search(t, derived).Verdict, explore.Held)
	derived.Rule = explore.Rule{}
	Equal(t, "by the default rule", search(t, derived).Verdict, explore.Held)

	fresh.Subscribers = nil
	fresh.Rule = noUserTwice
	Contains(t, words(search(t, fresh)), "published to pay is delivered to nobody", "Subject.Subscribers")
}

func TestAFlowThatNeverEndsIsToldSo(t *testing.T) {
	t.Parallel()
	echo := func(p *explore.Process) message.NoPublishHandlerFunc {
		return func(m *message.Message) error { return p.Publisher.Publish("echo", m) }
	}
	s := subject(nil, "ann")
	s.Handler = echo
	s.Subscribers = map[string]func(*explore.Process) message.NoPublishHandlerFunc{"echo": echo}
	Contains(t, words(search(t, s)), "Failed", "The flow does not end")
}

func TestWhatIsCommittedToTheOutboxReachesAContract(t *testing.T) {
	t.Parallel()
	s := subject(func(p *explore.Process, m *message.Message) error {
		return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error {
			e, err := events.New("/registration", "user.registered", 2, registered{UserID: annsID})
			if err != nil {
				return err
			}
			return outbox.Add(m.Context(), tx, e)
		})
	}, "ann")
	s.Migrate = func(ctx context.Context, db *sql.DB) error {
		if err := outbox.Migrate(ctx, db); err != nil {
			return err
		}
		return explore.SQL(tables)(ctx, db)
	}
	s.Ledger = explore.Contracts(contract(ledger.Handle(grantBlindly)))
	s.Forward = true
	s.Bounds = only(1, explore.Crash)
	Contains(t, words(search(t, s)), "Failed", "from user.registered", "the ledger takes a receipt", "Found: 100")
}

func TestARouteIsSearchedAloneAndBesideAHandler(t *testing.T) {
	t.Parallel()
	// The route spends 50 if Ann has them.
	spending := func(lock string) explore.Subject {
		spend := func(p *explore.Process) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				key, _ := io.ReadAll(r.Body)
				status, err := spendOnce(r.Context(), p.DB, lock, string(key))
				if err != nil {
					status = http.StatusServiceUnavailable
				}
				w.WriteHeader(status)
			})
		}
		return explore.Subject{
			Migrate:  explore.SQL(tables + `; INSERT INTO grants VALUES ('ann', 50)`),
			Routes:   spend,
			Requests: []explore.Request{{Path: "/spend", Body: "a"}, {Path: "/spend", Body: "b"}},
			Rule: explore.Rule{Want: "0, 1", SQL: `
				SELECT sum(amount), (SELECT count(DISTINCT request) FROM explore.answers WHERE status = 200) FROM grants`},
			Bounds: explore.Bounds{Faults: 2},
		}
	}
	Contains(t, words(search(t, spending(""))), "Failed", "gets request 2: POST /spend b", "answers 200", "Found: -50, 2")

	locked := spending(`SELECT pg_advisory_xact_lock(1)`)
	Equal(t, "with a lock", search(t, locked).Verdict, explore.Held)

	// A handler that takes the 50 back knows nothing of that lock.
	takeBack := subject(statements(`INSERT INTO grants SELECT 'ann', -50 FROM grants HAVING sum(amount) >= 50`), "ann")
	locked.Handler = takeBack.Handler
	locked.Messages = takeBack.Messages
	locked.Requests = locked.Requests[:1]
	locked.Rule = explore.Rule{SQL: `SELECT sum(amount) FROM grants`, Want: "0"}
	Contains(t, words(search(t, locked)), "Failed", "gets message 1", "gets request 1", "Found: -50")
}

func spendOnce(ctx context.Context, db *sql.DB, lock, key string) (status int, err error) {
	err = postgres.InTx(ctx, db, func(tx *sql.Tx) error {
		if err := postgres.Exec(ctx, tx, lock); err != nil {
			return err
		}
		status, err = postgres.One[int](ctx, tx, `
			SELECT CASE WHEN bool_or(user_id = $1) THEN 200 WHEN sum(amount) >= 50 THEN 0 ELSE 409 END FROM grants`, key)
		if err != nil || status != 0 {
			return err
		}
		status = http.StatusOK
		return postgres.Exec(ctx, tx, `INSERT INTO grants VALUES ($1, -50)`, key)
	})
	return status, err
}
