package explore

import (
	"database/sql/driver"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/pgtx"
)

// newConnector is lib/pq's own. It takes none of the PG* variables, which are meant for the real server.
func newConnector(p *Process) connector {
	inner, _ := pq.NewConnectorConfig(pq.Config{ // it never fails
		Host:           "127.0.0.1",
		User:           "explore",
		Password:       p.client.Password(),
		SSLMode:        pq.SSLModeDisable,
		ClientEncoding: "UTF8",
		Datestyle:      "ISO, MDY",
	})
	inner.Dialer(&dialer{process: p})
	return connector{Connector: inner}
}

type connector struct{ *pq.Connector }

func (c connector) Driver() driver.Driver { return pgtx.PlainDriver{Driver: c.Connector.Driver()} }

// dialer lets each statement through DB come with its file and line.
type dialer struct {
	process *Process
	refused atomic.Int32
}

func (d *dialer) Dial(_, _ string) (net.Conn, error) {
	if !closed(d.process.died) {
		return d.process.client.Dial(findCaller), nil
	}
	if findCaller().File != "" && d.refused.Add(1) > 3 { // a loop that tries again on any error would outlive its crash
		runtime.Goexit()
	}
	return nil, errDead
}

func (d *dialer) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return d.Dial(network, address)
}
