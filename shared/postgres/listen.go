package postgres

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
)

// Listen signals, until ctx ends, that a NOTIFY may have come on a channel. It
// can miss one, so the caller still polls. A pooler cannot pass a NOTIFY on, so
// behind one Listen signals ten times a second.
func Listen(ctx context.Context, address, channel string) (<-chan struct{}, error) {
	c, err := newConnector(address)
	if err != nil {
		return nil, err
	}
	c.config.ApplicationName = cmp.Or(c.config.ApplicationName, seam.BusListener)
	wake := make(chan struct{}, 1)
	go func() {
		for ctx.Err() == nil {
			c.signal(ctx, channel, wake)
			wait.Pause(ctx, limits.Poll/4, nil)
		}
	}()
	return wake, nil
}

// signal lasts as long as one connection. By the next, the address may lead to another server or to a pooler.
func (c *connector) signal(ctx context.Context, channel string, wake chan<- struct{}) {
	ctx, cancel := context.WithTimeout(ctx, limits.ConnectionLife)
	defer cancel()
	probe, err := c.connect(ctx)
	if err != nil {
		return
	}
	_ = probe.Close()
	if !probe.pooled {
		c.listen(ctx, channel, wake)
		return
	}
	for ctx.Err() == nil {
		wait.Wake(wake)
		wait.Pause(ctx, limits.Poll/10, nil)
	}
}

// listen returns when ctx ends or the connection is lost.
func (c *connector) listen(ctx context.Context, channel string, wake chan<- struct{}) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	listener := c.newListener(ctx, stop)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if err := listener.Listen(channel); err != nil {
		stop()
	}
	wait.Wake(wake) // for a NOTIFY that came before the LISTEN
	for range listener.Notify {
		wait.Wake(wake)
	}
}

// newListener calls lost when the connection fails, and dials no more once ctx has ended.
// Left to reconnect by itself, lib/pq would let the PG* variables win over the URL.
func (c *connector) newListener(ctx context.Context, lost func()) *pq.Listener {
	const pauseUntilClosed = 10 * time.Millisecond
	onEvent := func(_ pq.ListenerEventType, err error) {
		if err != nil {
			lost()
		}
	}
	dialer := &listenerDialer{dialer: c.config.Dialer, life: ctx, dialing: make(chan struct{}, 1)}
	var listener *pq.Listener
	c.config.AsDSN(func(dsn string) {
		listener = pq.NewDialListener(dialer, dsn, pauseUntilClosed, pauseUntilClosed, onEvent)
		wait.Pause(ctx, limits.ConnectTime, dialer.dialing) // lib/pq has read the DSN by then
	})
	return listener
}

// listenerDialer closes its sockets when life ends. Otherwise closing a pq.Listener would wait for a frozen server.
type listenerDialer struct {
	dialer  net.Dialer
	life    context.Context
	dialing chan struct{}
}

// DialTimeout is what lib/pq calls, with its connect_timeout.
func (d *listenerDialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	wait.Wake(d.dialing)
	ctx, cancel := context.WithTimeout(d.life, timeout)
	defer cancel()
	socket, err := d.dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(d.life, func() { _ = socket.Close() })
	return socket, nil
}

func (d *listenerDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, limits.ConnectTime)
}
