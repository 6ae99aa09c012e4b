// Package wire is a proxy of PostgreSQL's protocol. It hands each statement of a
// client to a [Gate], which decides whether and when it reaches the server.
//
// To read the code, start with conn.go, which takes a client's messages one by one.
package wire

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
)

// Gate stands between one process and the server.
type Gate interface {
	// Run is called for each statement, and calls send when it is to run. An error cuts the connection,
	// but for ErrTimeout.
	Run(c *Conn, s Statement, send func() Reply) error
	// Unsupported says that the process has asked for a feature, such as LISTEN, which the proxy has refused.
	Unsupported(feature string)
}

// ErrTimeout, from a gate that has not called send, makes the statement fail as if it had timed out.
var ErrTimeout = errors.New("canceling statement due to statement timeout")

// Proxy serves one database, on a port of the loopback interface.
type Proxy struct {
	listener net.Listener
	sessions *sessions
	catalog  *Catalog
	serving  sync.WaitGroup

	mu      sync.Mutex
	clients map[string]*Client // by password
	sockets map[net.Conn]bool
}

// Database is the one behind a proxy.
type Database interface {
	URL() string
	// Settings are those that each of its sessions starts with.
	Settings() map[string]string
	// Terminate ends a session, whatever it is doing.
	Terminate(pid int64)
	// Touch notes that a statement has changed a table.
	Touch(table string)
}

// Listen starts a proxy. The caller closes it.
func Listen(db Database, catalog *Catalog) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		listener: listener,
		sessions: &sessions{db: db, idle: map[string][]*session{}},
		catalog:  catalog,
		clients:  map[string]*Client{},
		sockets:  map[net.Conn]bool{},
	}
	p.serving.Go(p.accept)
	return p, nil
}

func (p *Proxy) accept() {
	for {
		socket, err := p.listener.Accept()
		if err != nil {
			return
		}
		// Closing then sends a reset, as a broken connection does. It also frees the port at once.
		_ = socket.(*net.TCPConn).SetLinger(0)
		p.serve(socket, nil)
	}
}

// serve returns at once. local is nil unless the other end is in this program.
func (p *Proxy) serve(socket net.Conn, local *localEnd) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets == nil {
		_ = socket.Close()
		return
	}
	p.sockets[socket] = true
	p.serving.Go(func() {
		newConn(p, socket, local).serve()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.sockets, socket)
	})
}

// Close ends every connection. The clients must have been closed.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.mu.Lock()
	for socket := range p.sockets {
		_ = socket.Close()
	}
	p.sockets = nil
	p.mu.Unlock()

	p.serving.Wait()
	p.sessions.close()
}

// Client is one process. The proxy knows its connections by their password.
type Client struct {
	proxy    *Proxy
	password string

	mu     sync.Mutex
	gate   Gate
	conns  []*Conn
	closed bool
}

// NewClient lets one more process connect. The caller closes it.
func (p *Proxy) NewClient(gate Gate) *Client {
	c := &Client{proxy: p, password: rand.Text(), gate: gate}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients[c.password] = c
	return c
}

func (p *Proxy) clientWith(password string) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clients[password]
}

// URL is where the process connects.
func (c *Client) URL() string {
	return fmt.Sprintf("postgres://explore:%s@%s/explore?sslmode=disable", c.password, c.proxy.listener.Addr())
}

// Password is the one in the URL.
func (c *Client) Password() string { return c.password }

// SetGate hands the next statements to another gate.
func (c *Client) SetGate(gate Gate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gate = gate
}

func (c *Client) currentGate() Gate {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gate
}

// Conns are those that are open.
func (c *Client) Conns() []*Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.conns), func(conn *Conn) bool { return conn.cut.Load() })
}

func (c *Client) add(conn *Conn) (added bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false
	}
	c.conns = append(c.conns, conn)
	return true
}

func (c *Client) remove(conn *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = slices.DeleteFunc(c.conns, func(other *Conn) bool { return other == conn })
}

// Close cuts the connections, and refuses new ones. It returns when their locks are free.
func (c *Client) Close() {
	c.proxy.mu.Lock()
	delete(c.proxy.clients, c.password)
	c.proxy.mu.Unlock()

	c.mu.Lock()
	c.closed = true
	conns := slices.Clone(c.conns)
	c.mu.Unlock()
	for _, conn := range conns {
		conn.Cut()
	}
}
