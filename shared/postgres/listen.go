package postgres

import (
	"cmp"
	"context"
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
			life, cancel := context.WithTimeout(ctx, limits.ConnectionLife)
			c.listen(life, channel, wake)
			cancel()
			wait.Pause(ctx, limits.Poll/4, nil)
		}
	}()
	return wake, nil
}

func (c *connector) listen(ctx context.Context, channel string, wake chan<- struct{}) {
	conn, err := c.connect(ctx)
	if err != nil {
		return
	}
	if conn.pooled {
		for _ = conn.Close(); ctx.Err() == nil; wait.Pause(ctx, limits.Poll/10, nil) {
			wait.Wake(wake)
		}
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.socket.SetReadDeadline(time.Now()) })()
	_, err = conn.ExecContext(ctx, `LISTEN `+pq.QuoteIdentifier(channel), nil)
	// From here on the server sends nothing but notifications, so any byte is one.
	for buffer := make([]byte, 4096); err == nil && ctx.Err() == nil; _, err = conn.socket.Read(buffer) {
		wait.Wake(wake)
	}
}
