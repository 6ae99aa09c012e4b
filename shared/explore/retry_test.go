package explore_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
)

// granting is a subject whose rule is one grant. build makes the handler of one process.
func granting(build func(*explore.Process) ledger.HandlerFunc[registered]) explore.Subject {
	return explore.Subject{
		Migrate: explore.SQL(tables),
		Ledger: func(p *explore.Process) ledger.Config {
			return ledger.Config{Contracts: []ledger.Consumer{contract(ledger.Handle(build(p)))}}
		},
		Messages: ann,
		Rule:     explore.Rule{SQL: `SELECT count(*) FROM grants`, Want: "1"},
		Bounds:   explore.Bounds{Faults: 1, Without: []explore.Fault{explore.NewID}},
	}
}

func TestTheQueuesRetriesAreSearched(t *testing.T) {
	t.Parallel()
	// The handler mails only in a retry, so only a fault in that retry can make it mail twice.
	s := granting(func(p *explore.Process) ledger.HandlerFunc[registered] {
		warm := false
		return func(ctx context.Context, tx *sql.Tx, m ledger.Message[registered]) (bool, error) {
			if !warm {
				warm = true
				return false, errors.New("the cache is cold")
			}
			if err := p.Call("mail"); err != nil {
				return false, err
			}
			return grantBlindly(ctx, tx, m)
		}
	})
	Equal(t, "one grant", search(t, s).Verdict, explore.Held)
	s.Rule.SQL = `SELECT count(*) FROM explore.calls`
	Contains(t, words(search(t, s)), "Failed", "starts the background work", "calls out: mail")
}

func TestTimePassesForAHandlerThatAsksForLater(t *testing.T) {
	t.Parallel()
	until := func(due func(ctx context.Context) time.Duration) explore.Subject {
		return granting(func(*explore.Process) ledger.HandlerFunc[registered] {
			return func(ctx context.Context, tx *sql.Tx, m ledger.Message[registered]) (bool, error) {
				if left := due(ctx); left > 0 {
					return false, ledger.Later(left, "the trial is not over")
				}
				return grantBlindly(ctx, tx, m)
			}
		})
	}
	tomorrow := time.Now().Add(24 * time.Hour)
	s := until(func(ctx context.Context) time.Duration { return min(time.Minute, tomorrow.Sub(clock.Now(ctx))) })
	Equal(t, "it polls the service's clock", search(t, s).Verdict, explore.Held)
	s = until(func(context.Context) time.Duration { return time.Hour })
	Contains(t, words(search(t, s)), "Failed", "for ever", "the trial is not over")
}
