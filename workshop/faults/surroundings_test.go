//go:build unix

package faults

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/proxy"
	"example.com/bonuslab/workshop/stack"
)

const nobody = 65534

// serverFolder is one that PostgreSQL and PgBouncer can use, which refuse to run as root.
func serverFolder(t *testing.T) string {
	folder := Must(os.MkdirTemp("", "bonuslab-test-"))(t)
	t.Cleanup(func() { Check(t, os.RemoveAll(folder)) })
	if os.Geteuid() == 0 {
		Check(t, os.Chown(folder, nobody, nobody))
	}
	return folder
}

func unprivileged(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/"
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func freePort(t *testing.T) int {
	syscall.ForkLock.RLock() // a process started now would keep the port open for a moment
	defer syscall.ForkLock.RUnlock()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func at(t *testing.T, address, host string) string {
	u := Must(url.Parse(address))(t)
	u.Host = host
	return u.String()
}

// serve runs a server until the test ends, and waits until a URL reaches it.
func serve(t *testing.T, server *exec.Cmd, address string) {
	Check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	Eventually(t, server.Path+" answers", func() bool {
		db, err := postgres.OpenURL(t.Context(), address)
		return err == nil && db.Close() == nil
	})
}

// Only the round robin is not stock: it gives each transaction another session than the last.
const pgBouncerSettings = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_file = %s
pool_mode = %s
server_round_robin = 1
`

func startPgBouncer(t *testing.T, mode string) (host string) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("a pooler is not tested; on Debian, apt install pgbouncer")
	}
	Check(t, err)

	folder := serverFolder(t)
	port := freePort(t)
	server := Must(url.Parse(Server(t).URL("postgres")))(t)
	password, _ := server.User.Password()
	users := filepath.Join(folder, "users")
	Check(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User.Username(), password), 0o644))
	settings := filepath.Join(folder, "pgbouncer.ini")
	Check(t, os.WriteFile(settings, fmt.Appendf(nil, pgBouncerSettings, server.Port(), port, users, mode), 0o644))

	host = fmt.Sprint("127.0.0.1:", port)
	serve(t, unprivileged(program, settings), at(t, server.String(), host))
	return host
}

// operate does what an operator does, and spends from one account many times at once.
func (w *world) operate() {
	t := w.t
	w.underLoad(func() { w.awaitMore(300) })
	Check(t, w.Resend(t.Context(), ""))
	w.settled()
	for _, dryRun := range []bool{true, false} {
		replayed := Must(w.Replay(t.Context(), ledger.Replay{Consumer: "members@1", All: true, DryRun: dryRun}))(t)
		Equal(t, "a replay", replayed.Decisions[ledger.Suppressed], int64(len(w.accepted)))
	}
	var spenders sync.WaitGroup
	for i := range 40 {
		spenders.Go(func() {
			replica := []string{bonus, "bonus-2"}[i%2]
			if _, err := w.Spend(t.Context(), replica, w.accepted[0], fmt.Sprint(i), 1); err != nil {
				t.Error(err)
			}
		})
	}
	spenders.Wait()
	Equal(t, "the total", Must(w.Audit(t.Context(), false))(t).TotalBalance, int64(50*len(w.accepted)-40))
	for _, name := range w.Running() {
		Equal(t, name+" warns:\n"+w.LogOf(name), strings.Contains(w.LogOf(name), "level=WARN"), false)
	}
}

func TestBehindPgBouncer(t *testing.T) {
	for _, mode := range []string{"session", "transaction"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			pooler := startPgBouncer(t, mode)
			w := prepare(t, Server(t), stack.Config{})
			throughPooler := func(s *process.Spec) {
				s.DatabaseURL = at(t, s.DatabaseURL, pooler)
				s.BusURL = at(t, s.BusURL, pooler)
			}
			var starts errgroup.Group
			for _, name := range []string{registration, bonus, "bonus-2"} { // they migrate through it, at once
				starts.Go(func() error { return w.Start(t.Context(), name, throughPooler) })
			}
			Check(t, starts.Wait())

			w.operate()
			locks := w.number(bonus, `
				SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
				WHERE locktype = 'advisory' AND datname = current_database()`)
			Equal(t, "locks left behind", locks, 0)

			db := Open(t, at(t, w.DatabaseURL(bonus), pooler))
			for i := range 20 { // a user's own statement, outside any transaction
				var got int
				Check(t, db.QueryRow(`SELECT $1::int + `+fmt.Sprint(i), 1).Scan(&got))
				Equal(t, "its result", got, i+1)
			}
		})
	}
}

func TestOnAServerWithStrictDefaults(t *testing.T) {
	t.Parallel()
	w := prepare(t, Server(t), stack.Config{})
	w.start(registration, bonus)
	for _, name := range []string{registration, bonus, stack.BusDatabase} {
		database := Must(url.Parse(w.DatabaseURL(name)))(t).Path[1:]
		w.exec(name, fmt.Sprintf(`
			ALTER DATABASE %[1]s SET default_transaction_isolation = 'repeatable read';
			ALTER DATABASE %[1]s SET statement_timeout = '1s';
			ALTER DATABASE %[1]s SET lock_timeout = '1ms'`, database))
	}
	w.exec(bonus, `
		CREATE FUNCTION crawl() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(1.1); RETURN NULL; END $$;
		CREATE TRIGGER crawl AFTER INSERT ON ledger_operations FOR EACH ROW EXECUTE FUNCTION crawl()`)
	w.start(registration, "registration-2", bonus, "bonus-2")
	w.operate()
}

func TestTheAddressLeadsToAStandbyForAWhile(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	data := serverFolder(t)
	port := freePort(t)
	w := prepare(t, server, stack.Config{})
	writer := Must(url.Parse(server.URL("postgres")))(t)
	address := Must(proxy.To(writer.String()))(t)
	t.Cleanup(address.Close)
	for _, name := range []string{registration, bonus} {
		Check(t, w.Start(t.Context(), name, func(s *process.Spec) {
			s.DatabaseURL = address.Via(s.DatabaseURL)
			s.BusURL = address.Via(s.BusURL)
		}))
	}

	backup := unprivileged(server.Program("pg_basebackup"), "-d", writer.String(), "-D", data, "-R", "-N", "-c", "fast")
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	standby := fmt.Sprint("127.0.0.1:", port)
	runStandby := unprivileged(server.Program("postgres"),
		"-D", data, "-p", fmt.Sprint(port), "-h", "127.0.0.1", "-k", "", "-N", "400")
	serve(t, runStandby, at(t, writer.String(), standby))
	both := Open(t, strings.Replace(writer.String(), writer.Host, standby+","+writer.Host, 1))
	Check(t, pgtx.Writable(t.Context(), both)) // of several hosts, the writer is chosen

	w.underLoad(func() {
		w.awaitMore(50)
		address.Redirect(standby)
		address.Cut()()
		w.awaitReady(registration, false)
		w.awaitReady(bonus, false)
		Eventually(t, "they have tried to write there", func() bool {
			return strings.Count(w.LogOf(registration), "read-write mode") > 20
		})
		err := w.post(t.Context(), "refused")
		Equal(t, "a request gets 503", web.HasStatus(err, http.StatusServiceUnavailable), true)
		address.Redirect(writer.Host) // the connections to the standby stay open
		w.awaitReady(registration, true)
		w.awaitReady(bonus, true)
		w.awaitMore(50)
	})
	w.settled()
}
