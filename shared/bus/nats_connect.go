package bus

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

func newNATS(config Config) (Bus, error) {
	for address := range strings.SplitSeq(config.URL, ",") {
		if _, err := url.Parse(address); err != nil { // the error would quote the password
			return nil, errors.New("not a URL of the form nats://user:password@host:port")
		}
	}
	return &natsBus{config: config}, nil
}

// connect returns the connection. The client reconnects by itself, but gives up
// when the server refuses its credentials or sends an error that it does not know.
func (b *natsBus) connect() (jetstream.JetStream, error) {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.closed {
		return nil, nats.ErrConnectionClosed
	}
	if b.js != nil && !b.js.Conn().IsClosed() {
		return b.js, nil
	}

	conn, err := nats.Connect(b.config.URL,
		nats.Timeout(limits.ConnectTime),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(limits.Poll/4),
		nats.PingInterval(limits.ConnectTime),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			b.config.Logger.Warn("NATS reports an error", "error", err)
			if errors.Is(err, nats.ErrMaxSubscriptionsExceeded) {
				b.obstacles.note("", fmt.Errorf("%w: raise max_subscriptions of the server or the account", ErrSetting))
			}
		}),
	)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(limits.ConnectTime))
	if err != nil {
		conn.Close()
		return nil, err
	}
	b.js = js
	return js, nil
}
