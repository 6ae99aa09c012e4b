//go:build release

package cmd_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/web"
)

func TestNothingReleasedIsPaidTwiceByACutover(t *testing.T) {
	checkout := t.TempDir()
	in(t, "..", "sh", "-c", `git archive 850bab5 | tar -x -C "$0"`, checkout) // the release that knows nothing of a cutover
	released, today := build(t, checkout), build(t, "..")
	for _, from := range []string{"command", "command-dedup"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			cutOverUnderTraffic(&shell{T: t}, released, today, from)
		})
	}
}

func cutOverUnderTraffic(s *shell, released, today, from string) {
	b := Must(bus.Open(s.Context(), bus.Config{URL: s.setUpCutover()}))(s)
	defer b.Close()
	s.env = append(s.env, "BONUS_SOURCES=/registration,/support")
	grant := func(source, user string, amount int64) {
		e := Must(events.New(source, events.BonusGrantType, 1, events.BonusGrant{UserID: user, Amount: amount}))(s)
		Check(s, b.Publish(e.Type, message.NewMessage("", Must(e.Marshal())(s))))
	}
	serve := func(line string) running { return s.serve(strings.Fields(line)...) }
	moving := " serve --variant event --from " + from

	// The release fills the databases.
	s.folder = released
	lost, lateBefore, lateAfter := s.registerAndLoseTheCommand(from), s.registerAndLoseTheCommand(from), s.registerAndLoseTheCommand(from)
	oldRegistration, oldBonus := serve("registration serve --variant "+from), serve("bonus serve --variant "+from)
	twice, helped := s.register(oldRegistration), s.register(oldRegistration)
	grant(events.RegistrationSource, twice, 50)
	grant("/support", helped, 7)
	grant("/support", lost, 50)
	s.drain(oldRegistration, oldBonus)
	granted := map[string]int64{lost: 100, lateBefore: 50, lateAfter: 50, twice: 100, helped: 57}

	users := startCutoverUsers(s, oldRegistration, oldBonus)
	defer users.stop()
	s.folder = today
	bonus := serve("bonus" + moving)
	users.goOnAt(oldRegistration, bonus)
	s.says(0, "bonus cutover --reason move --json", `"paid_twice": 1,`)

	// For a while the old replica takes every command: new ones, a repeat, and one that was lost.
	users.goOnAt(oldRegistration, oldBonus)
	s.crash(bonus)
	s.run(0, "registration resend --reason test --user "+helped)
	s.run(0, "registration resend --reason test --user "+lateBefore)
	Eventually(s, "the old replica has paid", func() bool { return hasAccount(s.Context(), oldBonus.Client, lateBefore) })
	users.goOnAt(oldRegistration, oldBonus)
	bonus = serve("bonus" + moving)

	registration := serve("registration" + moving)
	users.goOnAt(registration, bonus)
	s.crash(oldRegistration)
	s.run(0, "registration resend --reason test --user "+twice) // races with the announcement
	s.run(0, "registration announce --all --reason move")
	Eventually(s, "the announcement has paid", func() bool { return hasAccount(s.Context(), bonus.Client, lateAfter) })

	// And again, now that events have paid.
	users.goOnAt(registration, bonus)
	s.crash(bonus)
	grant(events.RegistrationSource, lateAfter, 50)
	Eventually(s, "the old replica has met the fence", func() bool {
		evidence, _ := s.run(0, "bonus evidence --json --url "+oldBonus.URL+" --user "+lateAfter)
		return strings.Contains(evidence, "the cutover refuses it")
	})
	s.crash(oldBonus, registration)

	registration, bonus = serve("registration serve"), serve("bonus serve")
	users.goOnAt(registration, bonus)
	s.run(0, "bonus replay --consumer grant-command@1 --parked --reason fenced")
	s.says(0, "bonus parked list --json", "[]")
	users.stop()
	s.run(0, "registration resend --all --reason test")
	s.drain(registration, bonus)
	s.run(0, "bonus rewind --reason test")
	s.drain(registration, bonus)

	for _, user := range users.registered {
		granted[user] = 50
	}
	Equal(s, "users", Number(s, s.database("registration"), `SELECT count(*) FROM users`), int64(len(granted)))
	bonus.Token = token
	for user, want := range granted {
		type event struct {
			Type   string
			Amount int64
		}
		sums := map[string]int64{}
		for _, e := range Must(web.All[event](s.Context(), bonus.Client, "/accounts/"+user+"/events", url.Values{}))(s) {
			sums[e.Type] += e.Amount
		}
		balance := Must(web.Get[struct{ Balance int64 }](s.Context(), bonus.Client, "/accounts/"+user))(s).Balance
		Equal(s, "granted, spent and left for "+user, []int64{sums["granted"], sums["spent"], balance}, []int64{want, users.spent[user], want - users.spent[user]})
	}
	s.Logf("%d users, of whom %d spent", len(granted), len(users.spent))
}

func hasAccount(ctx context.Context, bonus web.Client, user string) bool {
	_, err := web.Get[struct{}](ctx, bonus, "/accounts/"+user)
	return err == nil
}

// cutoverUsers register and spend until they are stopped. They repeat a request under its key until it has an answer.
type cutoverUsers struct {
	s    *shell
	stop func()

	mu                  sync.Mutex
	registration, bonus string // URLs
	registered          []string
	spent               map[string]int64
}

func startCutoverUsers(s *shell, registration, bonus running) *cutoverUsers {
	u := &cutoverUsers{s: s, registration: registration.URL, bonus: bonus.URL, spent: map[string]int64{}}
	stopping, stop := context.WithCancel(s.Context())
	var all sync.WaitGroup
	u.stop = func() {
		stop()
		if !s.Failed() { // or else no service may be left to answer
			all.Wait()
		}
	}
	for range 2 {
		all.Go(func() {
			for pace := time.Tick(40 * time.Millisecond); stopping.Err() == nil; <-pace {
				u.registerAndSpend()
			}
		})
	}
	u.goOnAt(registration, bonus)
	return u
}

// registerAndSpend registers a user, and lets one who came a little earlier spend everything or a part.
func (u *cutoverUsers) registerAndSpend() {
	user, ok := askUntilAnswered(u, &u.registration, "/users", map[string]string{"email": events.NewID() + "@example.com"})
	if !ok {
		return
	}
	u.mu.Lock()
	u.registered = append(u.registered, user)
	spender, amount := u.registered[max(0, len(u.registered)-6)], int64(50-len(u.registered)%2*30)
	u.mu.Unlock()
	if _, ok := askUntilAnswered(u, &u.bonus, "/accounts/"+spender+"/spend", map[string]int64{"amount": amount}); ok {
		u.mu.Lock()
		u.spent[spender] += amount
		u.mu.Unlock()
	}
}

// goOnAt sends the users to these replicas, and waits until more of them have registered and spent.
func (u *cutoverUsers) goOnAt(registration, bonus running) {
	u.mu.Lock()
	u.registration, u.bonus = registration.URL, bonus.URL
	before := len(u.spent)
	u.mu.Unlock()
	Eventually(u.s, "users register and spend", func() bool {
		u.mu.Lock()
		defer u.mu.Unlock()
		return len(u.spent) >= before+15
	})
}

// askUntilAnswered posts to the replica whose URL is at. It says false if the account is missing or too low.
func askUntilAnswered[T string | int64](u *cutoverUsers, at *string, path string, body map[string]T) (id string, ok bool) {
	for key, pace := events.NewID(), time.Tick(20*time.Millisecond); u.s.Context().Err() == nil; <-pace {
		u.mu.Lock()
		client := web.Client{URL: *at, Token: token, Key: key}
		u.mu.Unlock()
		answer, err := web.Post[struct{ ID string }](u.s.Context(), client, path, body)
		if refusal, refused := errors.AsType[*problem.Problem](err); err == nil || refused && refusal.Status < http.StatusInternalServerError {
			return answer.ID, err == nil
		}
	}
	return "", false
}
