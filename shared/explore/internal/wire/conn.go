package wire

import (
	"errors"
	"net"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Conn is one connection of a client.
type Conn struct {
	PID    int64           // of its session on the server
	Status func() TxStatus // of that session

	proxy   *Proxy
	client  *Client
	socket  net.Conn
	local   *localEnd
	backend *pgproto3.Backend // what is sent to it waits until the client asks for its answers

	statements map[string]*prepared // by the client's names
	portals    map[string]*portal
	failed     bool    // so all is skipped until the next Sync
	lone       *loneTx // nil unless the open transaction is the proxy's
	sentRows   bool    // since the last ReadyForQuery

	inUse   sync.Mutex // held while the session is used
	session *session

	cut       atomic.Bool
	victim    atomic.Bool
	preparing atomic.Bool
	unread    atomic.Bool
}

func newConn(p *Proxy, socket net.Conn, local *localEnd) *Conn {
	return &Conn{
		proxy:      p,
		socket:     socket,
		local:      local,
		backend:    pgproto3.NewBackend(socket, socket),
		statements: map[string]*prepared{},
		portals:    map[string]*portal{},
	}
}

var errCut = errors.New("the connection has been cut")

func (c *Conn) serve() {
	defer c.Cut()
	if c.greet() != nil {
		return
	}
	for {
		message, err := c.backend.Receive()
		if err != nil || c.handle(message) != nil {
			return
		}
	}
}

// handle answers one message. An error ends the connection.
func (c *Conn) handle(message pgproto3.FrontendMessage) error {
	switch message.(type) {
	case *pgproto3.Terminate:
		return errCut
	case *pgproto3.Sync:
		return c.sync()
	case *pgproto3.Flush:
		return c.backend.Flush()
	}
	if c.failed {
		return nil
	}

	switch m := message.(type) {
	case *pgproto3.Query:
		return c.query(m.String)
	case *pgproto3.Parse:
		return c.parse(m)
	case *pgproto3.Bind:
		c.bind(m)
	case *pgproto3.Describe:
		c.describe(m)
	case *pgproto3.Execute:
		return c.execute(m)
	case *pgproto3.Close:
		c.close(m)
	case *pgproto3.FunctionCall:
		c.refuse("fast-path function calls")
		return c.sync()
	}
	return nil // what is left of a COPY that was refused
}

var deallocate = regexp.MustCompile(`(?i)^deallocate (?:prepare )?"?(\w+)"?;?$`)

// query runs SQL that comes as text alone.
func (c *Conn) query(sql string) error {
	dropped := deallocate.FindStringSubmatch(sql)
	if dropped != nil && c.statements[dropped[1]] != nil { // the server knows it under another name
		delete(c.statements, dropped[1])
		c.backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("DEALLOCATE")})
		return c.sync()
	}

	s := c.statementOf(c.proxy.catalog.find(sql, nil))
	err := c.run(s, nil, func(server *session) { server.frontend.Send(&pgproto3.Query{String: sql}) })
	if err != nil {
		return err
	}
	return c.sync()
}

// sync ends what the client has sent together.
func (c *Conn) sync() error {
	if err := c.endLone(); err != nil {
		return err
	}
	c.failed = false
	if c.Status() == Idle {
		clear(c.portals)
	}
	return c.sayReady()
}

func (c *Conn) sayReady() error {
	if c.local != nil && c.sentRows { // the driver takes the second write only once it has read the rows
		c.unread.Store(true)
		defer c.unread.Store(false)
		if err := c.backend.Flush(); err != nil {
			return err
		}
	}
	c.sentRows = false
	c.backend.Send(&pgproto3.ReadyForQuery{TxStatus: byte(c.Status())})
	return c.backend.Flush()
}

const featureNotSupported = "0A000"

func (c *Conn) refuse(feature string) {
	c.client.currentGate().Unsupported(feature)
	c.fail(featureNotSupported, "the explorer does not support "+feature)
}

func (c *Conn) fail(code, why string) {
	c.failed = true
	c.backend.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: code, Message: why})
}

// use runs something on the session, unless the connection has been cut.
func (c *Conn) use(do func(*session) error) error {
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if c.cut.Load() {
		return errCut
	}
	return do(c.session)
}

// Cut breaks the connection, even in the middle of a statement. It returns when the session's locks are free.
func (c *Conn) Cut() {
	isFirst := !c.cut.Swap(true) // if not, the session may be another connection's by now
	if !c.inUse.TryLock() {
		if isFirst {
			c.proxy.sessions.db.Terminate(c.PID)
		}
		c.inUse.Lock()
	}
	defer c.inUse.Unlock()

	if c.session != nil {
		c.proxy.sessions.takeBack(c.session)
		c.client.remove(c)
		c.session = nil
	}
	_ = c.socket.Close()
}

// Abandon does to a session what the death of its process would.
// It cuts the connection only in the middle of a statement.
func (c *Conn) Abandon() (wasCut bool) {
	if !c.inUse.TryLock() {
		c.Cut()
		return true
	}
	defer c.inUse.Unlock()
	if c.cut.Load() {
		return false
	}

	statements := `SELECT pg_advisory_unlock_all()`
	if c.Status() != Idle {
		statements = `ROLLBACK;` + statements
	}
	_ = c.session.exec(statements) // a session that fails has no locks either
	return false
}

// BlameForDeadlock makes the statement that is about to be cancelled report a deadlock.
func (c *Conn) BlameForDeadlock() { c.victim.Store(true) }

// IsBlamed says that this statement has yet to end.
func (c *Conn) IsBlamed() bool { return c.victim.Load() }

// IsPreparing says that the server is reading a statement that no client has sent before. That may wait for a lock too.
func (c *Conn) IsPreparing() bool { return c.preparing.Load() }

// IsLocal says that the connection comes from [Client.Dial].
func (c *Conn) IsLocal() bool { return c.local != nil }

// HasUnreadRows says that a local driver has not read its last query to the end.
func (c *Conn) HasUnreadRows() bool { return c.unread.Load() }
