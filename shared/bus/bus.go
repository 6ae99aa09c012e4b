// Package bus carries messages between services, at least once, on PostgreSQL
// or NATS JetStream. It is a Watermill Pub/Sub: a Bus is the publisher, and
// MessageSubscriber makes the subscriber. The services read it in batches instead.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/shared/limits"
)

// Bus is a durable log for each topic.
type Bus interface {
	// Publish returns once the messages are stored. It never drops a repeat.
	message.Publisher

	// Subscribe delivers a topic to a group until ctx ends. A new group reads
	// from the start. Each message on the channel is a batch of whatever was
	// waiting: see Unbatch. A batch comes again until it is acked in time.
	Subscribe(ctx context.Context, group, topic string) (<-chan *message.Message, error)

	// Progress says how far a group has read.
	Progress(ctx context.Context, group, topic string) (Progress, error)

	// Rewind makes a group read a topic again from its start.
	Rewind(ctx context.Context, group, topic string) error

	// Ping fails while the bus cannot be reached.
	Ping(ctx context.Context) error

	Inspector
	Log
	Remover
}

// Progress is a group's place in a topic. Positions count from 1.
type Progress struct {
	Head    int64         // the newest message
	Read    int64         // the newest that the group may have acked
	Acked   int64         // the group has acked everything up to here
	Backlog int64         // messages not acked
	Age     time.Duration // of the oldest of them
	Pending int64         // those of them up to Read
}

// resendInterval is the pause before a nacked message comes again.
const resendInterval = 10 * time.Millisecond

// Config says which bus to open.
type Config struct {
	URL         string        // postgres://… or nats://…
	AckDeadline time.Duration // limits.AckDeadline if zero
	Replicas    int           // of each JetStream stream that is created; 1 if zero
	Logger      *slog.Logger  // silent if nil

	// Patient lets Open succeed while the bus is down. Calls fail until it is up.
	Patient bool

	// NoMigrate makes Open fail if a bus on PostgreSQL lacks a migration, instead of applying it. See Migrate.
	NoMigrate bool
}

// Open connects to a bus and prepares it. The caller closes it.
func Open(ctx context.Context, config Config) (Bus, error) {
	config.URL = strings.TrimSpace(config.URL)
	config.AckDeadline = cmp.Or(config.AckDeadline, limits.AckDeadline)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))

	b, err := newBus(config)
	if err != nil {
		return nil, fmt.Errorf("open the bus: %w", err)
	}

	err = b.Ping(ctx)
	unreachable := pgerr.Unreachable(err) || natsUnreachable(err)
	if unreachable && config.Patient && ctx.Err() == nil {
		config.Logger.Warn("the bus cannot be reached; going on, and trying again", "error", err)
		return b, nil
	}
	if err != nil {
		return nil, fmt.Errorf("open the bus: %w", errors.Join(err, b.Close()))
	}
	return b, nil
}

// newBus picks the broker by the URL's scheme. It does not connect.
func newBus(config Config) (Bus, error) {
	scheme, _, _ := strings.Cut(config.URL, "://")
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return newPostgres(config)
	case "nats", "tls":
		return newNATS(config)
	default:
		return nil, errors.New("its URL must start with postgres:// or nats://")
	}
}

// ErrRefused is wrapped by an error that no second try can mend, such as a
// message that is too large for the broker or a topic that it does not allow.
var ErrRefused = errors.New("the bus refuses it")

// ErrSetting is wrapped by an error that names a setting of the broker, and says
// what to change. The same call succeeds once that is done, or once there is room.
var ErrSetting = errors.New("a setting of the bus must change")
