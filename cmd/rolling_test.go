package cmd_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

// busyTables are written by every registration and every spend.
var busyTables = map[string]string{"registration": "users", "bonus": "account_events"}

// A real upgrade may have no migration that needs a busy table, so this test makes one up.
func TestAMigrationThatWaitsForALockStopsNobody(t *testing.T) {
	today := build(t)
	next := buildWithNewColumns(t)
	waited := rollUnderLoad(&shell{T: t}, today, next)
	Equal(t, "migrations that waited", waited, len(busyTables))
}

// buildWithNewColumns lays a migration for each service over the checkout, which stays as it is.
func buildWithNewColumns(t *testing.T) string {
	const migration = `-- +goose Up
-- Older programs may run on this: they never look at the column.
ALTER TABLE %s ADD COLUMN added_by_a_test text;
`
	folder := t.TempDir()
	overlay := map[string]string{}
	for service, table := range busyTables {
		migrations := Must(filepath.Abs(filepath.Join("..", service, "migrations")))(t)
		number := len(Must(os.ReadDir(migrations))(t)) + 1
		file := filepath.Join(folder, service+".sql")
		Check(t, os.WriteFile(file, fmt.Appendf(nil, migration, table), 0o644))
		overlay[filepath.Join(migrations, fmt.Sprintf("%03d_column.sql", number))] = file
	}
	list := filepath.Join(folder, "overlay.json")
	Check(t, os.WriteFile(list, Must(json.Marshal(struct{ Replace map[string]string }{overlay}))(t), 0o644))
	return build(t, "-overlay", list)
}

// rollUnderLoad follows docs/deploy.md to the newer programs and back, while users register and spend.
// No request may fail. It returns how many migrations had to wait for a lock.
func rollUnderLoad(s *shell, older, newer string) (waited int) {
	d := newDeployment(s, "registration", "bonus")
	notices := receiveNotices(s)
	s.env = append(s.env, "BONUS_NOTICE_URL="+notices.url)
	s.folder = older
	front := &balancer{replicas: map[string][]running{}}
	front.add("registration", s.serve("registration", "serve"))
	front.add("bonus", s.serve("bonus", "serve"))
	users := startShoppers(s, front)
	users.goOn("on the older programs")

	s.folder = newer
	for service := range busyTables {
		if migrateBehindLongTransaction(users, service, d.owner[service]) {
			waited++
		}
	}
	users.goOn("on the new tables")

	s.connectAs(d.app) // a role that cannot change the schema
	replaceReplica(users, "bonus")
	replaceReplica(users, "registration")
	sendEverythingAgain(users)

	s.folder = older
	replaceReplica(users, "registration")
	replaceReplica(users, "bonus")
	sendEverythingAgain(users)

	users.stop()
	s.waitForAllWork(front.replicas["registration"][0], front.replicas["bonus"][0])
	registered := users.registered.Load()
	s.says(0, "bonus audit --json",
		fmt.Sprintf(`"accounts": %d,`, registered),
		fmt.Sprintf(`"total_balance": %d,`, 50*registered-users.spent.Load()))
	everyone := s.selectColumn(Open(s, d.owner["registration"]), `SELECT id FROM users ORDER BY id`)
	Equal(s, "users", int64(len(everyone)), registered)
	Equal(s, "users without a notice", without(everyone, notices.users()), nil)
	Equal(s, "notices", len(notices.users()), len(everyone))
	s.noFalseAlarm()
	return waited
}

// migrateBehindLongTransaction holds the service's busy table until migrate has ended, or has waited for a while.
func migrateBehindLongTransaction(users *shoppers, service, ownerURL string) (waited bool) {
	s := users.shell
	db := Open(s, ownerURL)
	table := busyTables[service]
	long := Must(db.BeginTx(s.Context(), nil))(s)
	Must(long.Exec(`LOCK ` + table + ` IN ROW EXCLUSIVE MODE`))(s)

	migrate := s.command(s.Context(), service, "migrate")
	migrate.Stderr = s.Output()
	ended := make(chan error, 1)
	go func() { ended <- migrate.Run() }()
	Eventually(s, "the migration waits or ends", func() bool {
		waited = Number(s, db, `
			SELECT count(*) FROM pg_locks
			WHERE relation = '`+table+`'::regclass AND NOT granted AND mode <> 'RowExclusiveLock'`) > 0
		return waited || len(ended) > 0
	})
	users.goOn("past a migration of " + service)
	Check(s, long.Commit())
	Check(s, <-ended)
	s.run(0, service+" migrate --check")
	return waited
}

// replaceReplica starts one from the shell's folder, and stops the other after they have run side by side.
func replaceReplica(users *shoppers, service string) {
	s := users.shell
	users.front.add(service, s.serve(service, "serve", "--no-migrate"))
	users.goOn("with two releases of " + service)

	old := users.front.removeOldest(service)
	process := Must(os.FindProcess(old.pid))(s)
	Check(s, process.Signal(syscall.SIGTERM))
	Equal(s, "its exit status", Must(process.Wait())(s).ExitCode(), 0)
	users.goOn("with one release of " + service)
	Equal(s, "errors in:\n"+old.log(), strings.Contains(old.log(), `"level":"ERROR"`), false)
}

// sendEverythingAgain makes the running programs meet the messages that the other release has handled.
func sendEverythingAgain(users *shoppers) {
	users.run(0, "registration resend --all --reason test")
	users.goOn("after a resend")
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

func (b *balancer) removeOldest(service string) running {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	oldest := b.replicas[service][0]
	b.replicas[service] = slices.Delete(b.replicas[service], 0, 1)
	return oldest
}

func (b *balancer) send(ctx context.Context, service string, r request) (response, error) {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	replicas := b.replicas[service]
	return r.sendTo(ctx, replicas[int(b.turn.Add(1))%len(replicas)])
}

// shoppers each register a user, spend 1 as soon as the bonus is there, and begin again.
type shoppers struct {
	*shell
	front             *balancer
	registered, spent atomic.Int64
	stopped           atomic.Bool
	all               sync.WaitGroup
}

func startShoppers(s *shell, front *balancer) *shoppers {
	users := &shoppers{shell: s, front: front}
	s.Cleanup(users.stop)
	for range 4 {
		users.all.Go(users.shopUntilStopped)
	}
	return users
}

func (u *shoppers) stop() {
	u.stopped.Store(true)
	u.all.Wait()
}

func (u *shoppers) shopUntilStopped() {
	for !u.stopped.Load() {
		if err := u.shop(); err != nil {
			u.Error("a request failed:", err)
			return
		}
	}
}

func (u *shoppers) shop() error {
	answer, err := u.front.send(u.Context(), "registration", registrationOf(rand.Text()+"@example.com"))
	if err != nil {
		return err
	}
	user, err := answer.userID()
	if err != nil {
		return err
	}
	u.registered.Add(1)

	for !u.stopped.Load() {
		answer, err := u.front.send(u.Context(), "bonus", spendOf(user, 1))
		if err != nil {
			return err
		}
		if answer.Status == http.StatusOK {
			u.spent.Add(1)
			return nil
		}
		if answer.Status != http.StatusNotFound {
			return fmt.Errorf("a spend got %d: %s", answer.Status, answer.Answer)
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
