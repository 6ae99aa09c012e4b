//go:build release

package cmd_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "example.com/bonuslab/shared/pgtest"
)

// A replica of a command variant runs on through the whole cutover, and only the fence keeps it from paying again.
func TestACutoverBesideTheLastReleasePaysNobodyTwice(t *testing.T) {
	released := buildLastRelease(t)
	today := build(t)
	for _, from := range []string{"command", "command-dedup"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			cutOverUnderTraffic(&shell{T: t}, released, today, from)
		})
	}
}

func cutOverUnderTraffic(s *shell, released, today, from string) {
	bus := Open(s, s.setUpCutover())
	s.env = append(s.env, "BONUS_SOURCES=/registration,/support")
	serve := func(line string) running { return s.serve(strings.Fields(line)...) }
	moving := " serve --variant event --from " + from

	// The release fills the databases.
	s.folder = released
	lost := s.registerAndLoseTheCommand(from)
	lateBefore := s.registerAndLoseTheCommand(from)
	lateAfter := s.registerAndLoseTheCommand(from)
	oldRegistration := serve("registration serve --variant " + from)
	oldBonus := serve("bonus serve --variant " + from)
	twice := s.register(oldRegistration)
	helped := s.register(oldRegistration)
	s.commandGrant(bus, "/registration", twice, 50)
	s.commandGrant(bus, "/support", helped, 7)
	s.commandGrant(bus, "/support", lost, 50)
	s.waitForAllWork(oldRegistration, oldBonus)
	granted := map[string]int64{lost: 100, lateBefore: 50, lateAfter: 50, twice: 100, helped: 57}

	users := startCutoverUsers(s, oldRegistration, oldBonus)
	s.folder = today
	bonus := serve("bonus" + moving)
	users.goOnAt(oldRegistration, bonus)
	s.says(0, "bonus cutover --reason move --json", `"paid_twice": 1,`)

	// For a while the old replica takes every command: new ones, a repeat, and one that was lost.
	users.goOnAt(oldRegistration, oldBonus)
	s.crash(bonus)
	s.run(0, "registration resend --reason test --user "+helped)
	s.run(0, "registration resend --reason test --user "+lateBefore)
	s.waitForAccount(oldBonus, lateBefore)
	users.goOnAt(oldRegistration, oldBonus)
	bonus = serve("bonus" + moving)

	registration := serve("registration" + moving)
	users.goOnAt(registration, bonus)
	s.crash(oldRegistration)
	s.run(0, "registration resend --reason test --user "+twice) // races with the announcement
	s.run(0, "registration announce --all --reason move")
	s.waitForAccount(bonus, lateAfter)

	// And again, now that events have paid.
	users.goOnAt(registration, bonus)
	s.crash(bonus)
	s.commandGrant(bus, "/registration", lateAfter, 50)
	Eventually(s, "the old replica has met the fence", func() bool {
		evidence, _ := s.run(0, "bonus evidence --json --url "+oldBonus.URL+" --user "+lateAfter)
		return strings.Contains(evidence, "the cutover refuses it")
	})
	s.crash(oldBonus, registration)

	registration = serve("registration serve")
	bonus = serve("bonus serve")
	users.goOnAt(registration, bonus)
	s.run(0, "bonus replay --consumer grant-command@1 --parked --reason fenced")
	s.says(0, "bonus parked list --json", "[]")
	users.stop()
	s.run(0, "registration resend --all --reason test")
	s.waitForAllWork(registration, bonus)
	s.run(0, "bonus rewind --reason test")
	s.waitForAllWork(registration, bonus)

	for _, user := range users.registered {
		granted[user] = 50
	}
	Equal(s, "users", Number(s, s.database("registration"), `SELECT count(*) FROM users`), int64(len(granted)))
	db := s.database("bonus")
	for user, want := range granted {
		sum := `SELECT coalesce(sum(amount), 0) FROM account_events WHERE user_id = '` + user + `' AND type = `
		Equal(s, "granted to "+user, Number(s, db, sum+`'granted'`), want)
		Equal(s, "spent by "+user, Number(s, db, sum+`'spent'`), users.spent[user])
		Equal(s, "left for "+user, s.balance(bonus, user), want-users.spent[user])
	}
}

func (s *shell) commandGrant(bus *sql.DB, source, user string, amount int64) {
	s.putOnBus(bus, fmt.Sprintf(`{
		"specversion": "1.0", "id": %q, "source": %q, "type": "bonus.grant", "subject": %q, "schemaversion": 1,
		"data": {"user_id": %[3]q, "amount": %d}
	}`, rand.Text(), source, user, amount))
}

func (s *shell) waitForAccount(bonus running, user string) {
	s.Helper()
	Eventually(s, user+" is paid", func() bool {
		return s.ask(bonus, request{Path: "/accounts/" + user}).Status == http.StatusOK
	})
}

// cutoverUsers register and spend until they are stopped. They repeat a request under its key until it has an answer.
type cutoverUsers struct {
	s       *shell
	stopped atomic.Bool
	all     sync.WaitGroup

	mu         sync.Mutex
	replicas   map[string]running // by service
	registered []string
	spent      map[string]int64
}

func startCutoverUsers(s *shell, registration, bonus running) *cutoverUsers {
	u := &cutoverUsers{s: s, spent: map[string]int64{}}
	u.sendTo(registration, bonus)
	s.Cleanup(u.stop)
	for range 2 {
		u.all.Go(func() {
			pace := time.Tick(40 * time.Millisecond)
			for !u.stopped.Load() {
				u.registerAndSpend()
				<-pace
			}
		})
	}
	u.goOnAt(registration, bonus)
	return u
}

func (u *cutoverUsers) stop() {
	u.stopped.Store(true)
	u.all.Wait()
}

// registerAndSpend registers a user, and lets one who came a little earlier spend everything or a part.
func (u *cutoverUsers) registerAndSpend() {
	user, err := u.askUntilAnswered("registration", registrationOf(rand.Text()+"@example.com")).userID()
	if err != nil {
		u.s.Error(err)
		return
	}
	u.mu.Lock()
	u.registered = append(u.registered, user)
	spender := u.registered[max(0, len(u.registered)-6)]
	amount := []int64{50, 20}[len(u.registered)%2]
	u.mu.Unlock()

	if u.askUntilAnswered("bonus", spendOf(spender, amount)).Status != http.StatusOK {
		return // the account is missing or too low
	}
	u.mu.Lock()
	u.spent[spender] += amount
	u.mu.Unlock()
}

// askUntilAnswered gives up only when the test has ended.
func (u *cutoverUsers) askUntilAnswered(service string, r request) response {
	pace := time.Tick(20 * time.Millisecond)
	for u.s.Context().Err() == nil {
		u.mu.Lock()
		replica := u.replicas[service]
		u.mu.Unlock()
		answer, err := r.sendTo(u.s.Context(), replica)
		if err == nil && answer.Status < http.StatusInternalServerError {
			return answer
		}
		<-pace
	}
	return response{}
}

func (u *cutoverUsers) sendTo(registration, bonus running) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.replicas = map[string]running{"registration": registration, "bonus": bonus}
}

// goOnAt sends the users to these replicas, and waits until more of them have registered and spent.
func (u *cutoverUsers) goOnAt(registration, bonus running) {
	u.sendTo(registration, bonus)
	enough := u.spenders() + 15
	Eventually(u.s, "users register and spend", func() bool { return u.spenders() >= enough })
}

func (u *cutoverUsers) spenders() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.spent)
}
