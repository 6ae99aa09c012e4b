package cmd_test

import (
	"encoding/hex"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

func init() {
	stories["forget, on PostgreSQL"] = func(s *shell) {
		busURL := URL(s)
		forget(newWorld(s, busURL, func() string { return s.everythingIn(busURL) }))
	}
	stories["forget, on JetStream"] = func(s *shell) {
		busURL, store := s.startNATS()
		forget(newWorld(s, busURL, func() string { return s.filesIn(store) }))
	}
	stories["forget, on a work queue"] = forgetOnAWorkQueue
	stories["forget, where the stream refuses"] = forgetWhereTheStreamRefuses
}

func (s *shell) startNATS() (url, store string) {
	store = s.TempDir()
	broker := Must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: store, NoSigs: true, NoLog: true,
	}))(s)
	broker.Start()
	s.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	Equal(s, "NATS is ready", broker.ReadyForConnections(time.Minute), true)
	return broker.ClientURL(), store
}

// everythingIn is a dump of a database, with the samples that the last ANALYZE has taken. Then it runs the next one.
func (s *shell) everythingIn(url string) string {
	dump := Must(exec.Command(Server(s).Program("pg_dump"), url).Output())(s)
	db := Open(s, url)
	defer db.Close()
	samples := s.selectColumn(db, `SELECT s::text FROM pg_stats s WHERE schemaname = 'public'`)
	for _, table := range s.selectColumn(db, `SELECT relname FROM pg_stat_user_tables`) {
		Exec(s, db, `ANALYZE `+table)
	}
	return string(dump) + strings.Join(samples, "\n")
}

func (s *shell) filesIn(folder string) (all string) {
	Check(s, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder, or a file that has just been replaced
		all += string(content)
		return nil
	}))
	return all
}

// person is an address, a name and a referral code.
type person = []string

var (
	ada = person{"lovelace@example.com", "Augusta", "ENGINE1843"}
	bob = person{"babbage@example.com", "Charles", "DIFFERENCE"}
	eve = person{"somerville@example.com", "Fairfax", "MECHANISM"}
)

// world is three services on one bus, and all that they have written.
type world struct {
	*shell
	urls         map[string]string
	wholeBus     func() string
	registration running
	logs         []func() string
}

func newWorld(s *shell, busURL string, wholeBus func() string) *world {
	urls := map[string]string{"registration": URL(s), "bonus": URL(s), "reminders": URL(s), "bus": busURL}
	w := &world{shell: s, urls: urls, wholeBus: wholeBus}
	for _, url := range urls {
		if strings.HasPrefix(url, "postgres") { // as for change data capture; it makes every table need a key
			Exec(s, Open(s, url), `CREATE PUBLICATION everything FOR ALL TABLES`)
		}
	}
	s.connectAs(urls)
	w.registration = w.start("registration")
	return w
}

func (w *world) start(program string, flags ...string) running {
	r := w.serve(append([]string{program, "serve"}, flags...)...)
	w.logs = append(w.logs, r.log)
	return r
}

func (w *world) tryToRegister(key string, p person) (string, error) {
	client := w.registration.Client
	client.Key = key
	form := map[string]string{"email": p[0], "name": p[1], "referral_code": p[2]}
	user, err := web.Post[struct{ ID string }](w.Context(), client, "/users", form)
	return user.ID, err
}

func (w *world) register(key string, p person) string { return Must(w.tryToRegister(key, p))(w) }

// ownError is a line of the log in which a handler's own error quotes a code. No program can take that back.
var ownError = regexp.MustCompile(`.*stumbled over.*`)

// found is what can be found of some people, as text or in hex.
func (w *world) found(people ...person) (texts []string) {
	everything := w.wholeBus()
	for _, service := range []string{"registration", "bonus", "reminders"} {
		everything += w.everythingIn(w.urls[service])
	}
	for _, log := range w.logs {
		everything += ownError.ReplaceAllString(log(), "")
	}
	everything = strings.ToLower(everything)
	for _, text := range slices.Concat(people...) {
		inHex := hex.EncodeToString([]byte(text))
		if strings.Contains(everything, strings.ToLower(text)) || strings.Contains(everything, inHex) {
			texts = append(texts, text)
		}
	}
	return texts
}

func (w *world) settleAll() {
	w.settle()
	Eventually(w, "reminders has handled all, and it and bonus have sent and swept", func() bool {
		status, _ := w.run(0, "reminders status --json")
		unsent, _ := w.run(0, "reminders outbox --json")
		ofBonus, _ := w.run(0, "bonus outbox --json")
		return strings.Contains(status, "{\n  \"backlog\": 0") && strings.Count(unsent+ofBonus, `"unsent": 0`) == 2
	})
}

func (w *world) count(service, table string) int64 {
	db := Open(w, w.urls[service])
	defer db.Close()
	return Number(w, db, `SELECT count(*) FROM `+table)
}

func forget(w *world) {
	w.start("bonus", "--consumers", "welcome-bonus@1,members@1,members@2")
	third := w.start("reminders")
	first := w.register("first", ada)
	second := w.register("second", eve)
	kept := w.register("third", bob)
	w.run(0, "registration resend --all --reason why")
	w.settleAll()
	Equal(w, "found before", w.found(ada, eve, bob), slices.Concat(ada, eve, bob))
	Equal(w, "timers, retries", []int64{w.count("reminders", "outbox_timers"), w.count("reminders", "ledger_queue")},
		[]int64{3, 6})
	w.awaitOnBus(ada[2])

	w.says(0, "registration forget --reason asked --user "+first, "3 rows erased, and 2 messages on the bus")
	w.settleAll()
	w.says(0, "registration forget --reason asked --user "+first, "0 rows erased", "bonus     │ yes", "reminders │ yes")
	Equal(w, "found after one command", w.found(ada, eve, bob), slices.Concat(eve, bob))
	w.says(0, "reminders evidence --user "+first, "forget@1", "4 rows erased", "its subject was forgotten")
	w.says(0, "bonus forget --reason asked --user "+first, "0 rows erased, and 0 messages on the bus")

	w.stop(third)
	w.says(0, "registration forget --reason asked --user "+second, "reminders │ not yet: it is stopped")
	Equal(w, "found while a service is stopped", w.found(eve), []string{eve[2]})
	w.run(0, "registration prune --reason why --older-than 1ms")
	w.start("reminders")
	w.settleAll()
	Equal(w, "found once it runs", w.found(ada, eve, bob), bob)

	nothingComesBack(w, first)
	pruneAfterForget(w, first, kept)
}

func (w *world) awaitOnBus(text string) {
	Eventually(w, "the bus holds "+text, func() bool {
		all := w.wholeBus()
		return strings.Contains(all, text) || strings.Contains(all, hex.EncodeToString([]byte(text)))
	})
}

func (w *world) stop(r running) {
	process := Must(os.FindProcess(r.pid))(w)
	Check(w, process.Kill())
	Must(process.Wait())(w)
}

func nothingComesBack(w *world, user string) {
	late := Must(events.New(events.RegistrationSource, events.UserRegisteredType, 2,
		events.UserRegistered{UserID: user, ReferralCode: &ada[2]}))(w)
	w.publish(w.urls["bus"], Must(late.Marshal())(w))
	w.says(0, "registration resend --all --reason why", "3 messages", "forget has erased")
	w.says(0, "bonus replay --consumer members@2 --all --reason why", "forget has erased")
	w.run(0, "bonus rewind --reason why")
	w.settleAll()
	Equal(w, "found after a late event, a resend, a replay and a rewind", w.found(ada, eve), nil)
	w.says(0, "bonus audit --json", `"total_balance": 150`)
	w.says(0, "bonus status --json", `"parked": 0`)
}

func pruneAfterForget(w *world, forgotten, kept string) {
	for _, service := range []string{"registration", "bonus"} {
		w.says(1, service+" forget --reason why --user 00000000-0000-4000-8000-000000000000", "no user")
		w.says(2, service+" prune --reason why --older-than 0s", "above zero")
		w.says(0, service+" prune --reason why --older-than 1ms --dry-run", "nothing was changed", "to remove")
		w.says(0, service+" prune --reason why --older-than 1ms", "bus, user.registered", "stored answers")
		w.says(0, service+" operations", "forget", "prune")
	}
	w.says(0, "bonus evidence --user "+kept, "prune has removed")
	w.says(0, "bonus evidence --user "+forgotten, "forget@1")
	w.says(0, "bonus rewind --reason why", "the bus has pruned")
	w.run(0, "bonus rewind --reason why --without-pruned")
	w.says(0, "bonus operations --json", "without what was pruned")

	_, err := w.tryToRegister("first", ada)
	Equal(w, "her old request is refused", web.HasStatus(err, http.StatusGone), true)
	w.register("anew", ada)
	w.settle()
	w.says(0, "bonus audit --json", `"total_balance": 200`)
	w.run(0, "bonus status")
}

// withStream is a world on JetStream, in which somebody has made the stream of user.registered beforehand.
func withStream(s *shell, config jetstream.StreamConfig) (*world, jetstream.JetStream) {
	busURL, store := s.startNATS()
	conn := Must(nats.Connect(busURL))(s)
	s.Cleanup(conn.Close)
	js := Must(jetstream.New(conn))(s)
	config.Name = "user_registered"
	config.Subjects = []string{events.UserRegisteredType}
	Must(js.CreateStream(s.Context(), config))(s)
	return newWorld(s, busURL, func() string { return s.filesIn(store) }), js
}

func forgetOnAWorkQueue(s *shell) {
	w, _ := withStream(s, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy})
	w.stop(w.start("bonus"))
	user := w.register("first", ada)
	other := w.register("second", bob)
	w.awaitOnBus(bob[2])

	w.says(0, "registration forget --reason asked --user "+user, "1 message on the bus")
	Equal(w, "found", w.found(ada, bob), bob)

	bonus := w.start("bonus")
	w.settle()
	Equal(w, "the other user's balance", w.balance(bonus, other), 50)
	w.says(0, "bonus audit --json", `"accounts": 1,`)
	w.says(0, "registration forget --reason asked --user "+other, "0 messages on the bus")
	w.settle()
	w.run(0, "bonus status")
}

func forgetWhereTheStreamRefuses(s *shell) {
	w, js := withStream(s, jetstream.StreamConfig{DenyDelete: true})
	user := w.register("first", ada)
	w.awaitOnBus(ada[2])

	w.says(1, "registration forget --reason asked --user "+user,
		"is erased from the database of registration", "user.registered", "not permitted")
	Equal(w, "found", w.found(ada), []string{ada[2]})
	w.says(0, "registration status", "1 sweep of the bus")

	Check(w, js.DeleteStream(w.Context(), "user_registered"))
	Eventually(w, "the sweep succeeds by itself", func() bool { return w.count("registration", "outbox_sweeps") == 0 })
}
