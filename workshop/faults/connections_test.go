//go:build unix

package faults

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/bonuslab/internal/seam"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/stack"
)

func TestAWriteTransactionStaysOpenInAnotherDatabase(t *testing.T) {
	w := start(t)
	open := Must(Open(t, URL(t)).BeginTx(t.Context(), nil))(t)
	Must(open.Exec(`SET LOCAL idle_in_transaction_session_timeout = 0; CREATE TABLE unrelated ()`))(t)
	w.register(3)
	w.settled()
	Check(t, open.Commit())
}

func TestAServiceIsDeniedItsDatabaseForAWhile(t *testing.T) {
	w := start(t)
	w.underLoad(func() {
		for _, name := range []string{bonus, registration} {
			database := strings.TrimPrefix(Must(url.Parse(w.DatabaseURL(name)))(t).Path, "/")
			w.awaitMore(20)
			Exec(t, Server(t).Admin, `ALTER DATABASE `+database+` ALLOW_CONNECTIONS false`)
			Exec(t, Server(t).Admin,
				`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '`+database+`'`)
			w.awaitReady(name, false)
			Must(web.Get[struct{}](t.Context(), w.Client(name), "/healthz"))(t)
			Eventually(t, "it has tried and failed several times", func() bool {
				return strings.Count(w.LogOf(name), "not currently accepting") > 4
			})
			Exec(t, Server(t).Admin, `ALTER DATABASE `+database+` ALLOW_CONNECTIONS true`)
			w.awaitReady(name, true)
		}
	})
	w.settled()
}

func TestPostgreSQLCrashesUnderLoad(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	w := prepare(t, server, stack.Config{})
	w.start(registration, bonus)
	w.underLoad(func() {
		for range 3 {
			w.awaitMore(100)
			Check(t, stack.CrashPostgres(t.Context(), server))
		}
	})
	w.settled()
}

func TestRegistrationGoesOnWithoutTheBus(t *testing.T) {
	w := start(t)
	sender := w.behindProxy(registration, theBus)
	reader := w.behindProxy(bonus, theBus)
	mendSender := sender.Cut()
	mendReader := reader.Cut()
	w.awaitReady(bonus, false)
	w.awaitReady(registration, true)
	w.register(300)
	Equal(t, "unsent", Must(w.Unsent(t.Context()))(t), 300)
	// A busy loop would try at least once for each registration.
	Equal(t, "it tries seldom", strings.Count(w.LogOf(registration), "cannot forward") < 60, true)
	mendSender()
	mendReader()
	w.settled()
}

func TestTheConnectionToPostgreSQLFreezes(t *testing.T) {
	w := start(t)
	front := w.behindProxy(registration, database)
	back := w.behindProxy(bonus, database)
	w.register(1)
	thawBack := back.Freeze()
	defer thawBack()
	w.register(1)
	thawFront := front.Freeze()
	defer thawFront()

	err := w.post(t.Context(), "frozen")
	Equal(t, "the request is answered with 503", web.HasStatus(err, http.StatusServiceUnavailable), true)
	w.awaitReady(registration, false)
	w.terminate(registration)
	w.terminate(bonus)

	thawFront()
	thawBack()
	w.start(registration, bonus)
	Check(t, w.post(t.Context(), "frozen"))
	Equal(t, "users", w.number(registration, `SELECT count(*) FROM users`), 3)
	w.settled()
}

func TestTheLISTENConnectionIsKilled(t *testing.T) {
	w := start(t)
	for range 3 {
		Eventually(t, "a listener is killed", func() bool {
			return w.number(stack.BusDatabase, `
				SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
				WHERE datname = current_database() AND application_name = '`+seam.BusListener+`'`) > 0
		})
		w.register(1)
		w.settled()
	}
}
