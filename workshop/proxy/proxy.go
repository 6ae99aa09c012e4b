// Package proxy stands between a process and a server, to cut or freeze their connections.
package proxy

import (
	"net"
	"net/url"
	"sync"
)

// Proxy forwards TCP from a loopback port to one server.
type Proxy struct {
	listener net.Listener
	flow     sync.RWMutex // held while frozen

	mu      sync.Mutex
	target  string
	conns   map[net.Conn]bool
	refuses bool
}

// To starts a proxy for the server in a URL. The caller closes it.
func To(address string) (*Proxy, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	p := &Proxy{listener: listener, target: u.Host, conns: map[net.Conn]bool{}}
	go p.accept()
	return p, nil
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go p.join(client)
	}
}

// Via changes a URL of that server so that it leads through the proxy.
func (p *Proxy) Via(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	u.Host = p.listener.Addr().String()
	return u.String()
}

func (p *Proxy) join(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	refused := p.refuses
	target := p.target
	p.conns[client] = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, client)
	}()
	if refused {
		return
	}

	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go p.pump(server, client)
	p.pump(client, server)
}

func (p *Proxy) pump(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		p.awaitThaw()
		_, writeErr := to.Write(buffer[:n])
		if readErr != nil || writeErr != nil {
			return
		}
	}
}

// awaitThaw returns at once, unless the proxy is frozen.
func (p *Proxy) awaitThaw() {
	p.flow.RLock()
	defer p.flow.RUnlock()
}

// Open counts the connections.
func (p *Proxy) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns)
}

// Cut closes every connection, and refuses new ones until mend is called.
func (p *Proxy) Cut() (mend func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuses = true
	for conn := range p.conns {
		_ = conn.Close()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.refuses = false
	}
}

// Redirect leads new connections to another host and port, as a change in DNS does.
func (p *Proxy) Redirect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Freeze lets no byte through, and closes nothing, until thaw is called.
func (p *Proxy) Freeze() (thaw func()) {
	p.flow.Lock()
	return sync.OnceFunc(p.flow.Unlock)
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}
