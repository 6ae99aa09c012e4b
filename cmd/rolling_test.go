//go:build release

package cmd_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

// rollUnderLoad follows docs/deploy.md to today's programs and back, while users register and spend. No request may fail.
func rollUnderLoad(s *shell, released, today string) {
	d := newDeployment(s, "registration", "bonus")
	s.folder = released
	front := &balancer{replicas: map[string][]running{}}
	for _, name := range []string{"registration", "bonus"} {
		front.add(name, s.serve(name, "serve"))
	}
	users := startShoppers(s, front)
	users.goOn("on the release")

	// Each migration that needs a busy table meets a long transaction.
	s.folder = today
	for name, table := range map[string]string{"registration": "users", "bonus": "account_events"} {
		s.says(1, name+" migrate --check", "pending")
		db := Open(s, d.owner[name])
		long := Must(db.BeginTx(s.Context(), nil))(s)
		Must(long.Exec(`LOCK ` + table + ` IN ROW EXCLUSIVE MODE`))(s)
		migrate := s.command(s.Context(), name, "migrate")
		migrate.Stderr = s.Output()
		Check(s, migrate.Start())
		Eventually(s, "the migration waits", func() bool {
			return Number(s, db, `SELECT count(*) FROM pg_locks WHERE relation = '`+table+`'::regclass AND NOT granted AND mode <> 'RowExclusiveLock'`) > 0
		})
		users.goOn("past a migration that waits for " + table)
		Check(s, long.Commit())
		Check(s, migrate.Wait())
	}
	users.goOn("on the new tables")

	s.connectAs(d.app)
	roll := func(name string, flags ...string) {
		front.add(name, s.serve(append([]string{name, "serve"}, flags...)...))
		users.goOn("with two releases of " + name)
		old := front.removeOldest(name)
		process := Must(os.FindProcess(old.pid))(s)
		Check(s, process.Signal(syscall.SIGTERM))
		Equal(s, "its exit status", Must(process.Wait())(s).ExitCode(), 0)
		users.goOn("with one release of " + name)
		Equal(s, "errors in:\n"+old.log(), strings.Contains(old.log(), `"level":"ERROR"`), false)
	}
	roll("bonus", "--no-migrate")
	roll("registration", "--no-migrate")

	s.folder = released // under the same role, which cannot change the schema
	roll("registration")
	roll("bonus")
	if Number(s, Open(s, d.owner["bonus"]), `SELECT count(*) FROM ledger_queue`) > 0 { // the release does not see the queues
		s.run(0, "bonus rewind --reason rollback")
	}

	users.stop()
	s.settle()
	s.says(0, "bonus audit --json", fmt.Sprintf(`"accounts": %d,`, users.registered.Load()),
		fmt.Sprintf(`"total_balance": %d,`, 50*users.registered.Load()-users.spent.Load()))
}

// balancer spreads requests over each service's replicas. It takes one out only between requests.
type balancer struct {
	mutex    sync.RWMutex
	replicas map[string][]running
	turn     atomic.Int64
}

func (b *balancer) add(service string, replica running) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.replicas[service] = append(b.replicas[service], replica)
}

func (b *balancer) removeOldest(service string) (oldest running) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	oldest, b.replicas[service] = b.replicas[service][0], b.replicas[service][1:]
	return oldest
}

func postThrough[In any](ctx context.Context, b *balancer, service, path string, in In) (id string, err error) {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	replica := b.replicas[service][int(b.turn.Add(1))%len(b.replicas[service])]
	answer, err := web.Post[struct{ ID string }](ctx, web.Client{URL: replica.URL, Token: token, Key: events.NewID()}, path, in)
	return answer.ID, err
}

// shoppers each register a user, spend 1 as soon as the bonus is there, and begin again.
type shoppers struct {
	*shell
	registered, spent atomic.Int64
	stop              func()
}

func startShoppers(s *shell, front *balancer) *shoppers {
	var all sync.WaitGroup
	var stopped atomic.Bool
	users := &shoppers{shell: s, stop: func() {
		stopped.Store(true)
		all.Wait()
	}}
	s.Cleanup(users.stop)
	for range 4 {
		all.Go(func() {
			for !stopped.Load() {
				if err := users.shop(front, &stopped); err != nil {
					s.Error("a request failed:", err)
					return
				}
			}
		})
	}
	return users
}

func (u *shoppers) shop(front *balancer, stopped *atomic.Bool) error {
	user, err := postThrough(u.Context(), front, "registration", "/users", map[string]string{"email": events.NewID() + "@example.com"})
	if err != nil {
		return err
	}
	for u.registered.Add(1); !stopped.Load(); {
		_, err := postThrough(u.Context(), front, "bonus", "/accounts/"+user+"/spend", map[string]int{"amount": 1})
		if err == nil {
			u.spent.Add(1)
		}
		if !web.HasStatus(err, 404) {
			return err
		}
	}
	return nil
}

// goOn waits until more users have registered, been paid, and spent.
func (u *shoppers) goOn(when string) {
	u.Helper()
	enough := u.spent.Load() + 25
	Eventually(u, "users spend "+when, func() bool { return u.spent.Load() >= enough || u.Failed() })
	if u.Failed() {
		u.Fatal("that was", when)
	}
}
