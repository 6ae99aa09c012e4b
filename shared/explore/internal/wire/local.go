package wire

import (
	"net"
	"sync/atomic"
	"syscall"
)

// Caller is a line of Go code. The zero value is none.
type Caller struct {
	File   string
	Line   int
	Ledger bool // the line is the ledger's
}

// Dial connects a driver that runs in this program. It is faster than the port, and each
// statement comes with what findCaller returned on the goroutine that sent it.
func (c *Client) Dial(findCaller func() Caller) net.Conn {
	drivers, proxys := net.Pipe()
	local := &localEnd{Conn: drivers, findCaller: findCaller}
	c.proxy.serve(proxys, local)
	return local
}

// localEnd is the driver's end of such a connection.
type localEnd struct {
	net.Conn
	findCaller func() Caller
	caller     atomic.Pointer[Caller] // of the latest message
}

var errReset = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}

func (e *localEnd) Write(message []byte) (int, error) {
	e.caller.Store(new(e.findCaller()))
	return e.Conn.Write(message)
}

// Read fails as it would on the port.
func (e *localEnd) Read(buffer []byte) (int, error) {
	n, err := e.Conn.Read(buffer)
	if err != nil {
		return n, errReset
	}
	return n, nil
}
