package wire_test

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/bonuslab/shared/explore/internal/wire"
	. "example.com/bonuslab/shared/pgtest"
)

func TestMain(m *testing.M) { Main(m) }

// database is a real one, on which no statement runs.
type database struct {
	wire.Database
	url string
}

func (d database) URL() string               { return d.url }
func (database) Settings() map[string]string { return nil }

// An interrupted search closes its clients at any moment. This test is at its sharpest under the race detector.
func TestAClientThatIsClosedWhileItConnectsGivesItsSessionBack(t *testing.T) {
	proxy := Must(wire.Listen(database{url: URL(t)}, &wire.Catalog{}))(t)
	defer proxy.Close()

	sessions := map[int64]bool{}
	for range 200 {
		client := proxy.NewClient(nil)
		var driver sync.WaitGroup
		driver.Go(func() { connectAndWait(t, client.URL()) })
		sessions[firstConn(t, client).PID] = true
		client.Close()
		driver.Wait()
	}
	Equal(t, "sessions on the server", len(sessions), 1)
}

// firstConn does not pause between two looks, as Eventually does, since it would miss the moment.
func firstConn(t *testing.T, client *wire.Client) *wire.Conn {
	t.Helper()
	for began := time.Now(); time.Since(began) < time.Minute; runtime.Gosched() {
		if conns := client.Conns(); len(conns) > 0 {
			return conns[0]
		}
	}
	t.Fatal("the client did not connect")
	return nil
}

// connectAndWait returns when its connection is cut, which may be before the proxy has answered.
func connectAndWait(t *testing.T, url string) {
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		return
	}
	defer conn.Close(t.Context())
	_, _ = conn.ReceiveMessage(t.Context())
}
