package bus

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/lib/pq"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

//go:embed migrations
var migrations embed.FS

// channel carries one NOTIFY for each published batch, with its topic.
const channel = "bus"

type postgresBus struct {
	*wsql.Publisher
	db     *sql.DB
	config Config
}

func openPostgres(ctx context.Context, config Config) (Bus, error) {
	db, err := postgres.OpenURL(ctx, config.URL)
	if err != nil {
		return nil, err
	}
	publisher, err := wsql.NewPublisher(db, wsql.PublisherConfig{SchemaAdapter: logSchema{}}, nil)
	if err == nil {
		err = postgres.Migrate(ctx, db, "bus", migrations)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return postgresBus{publisher, db, config}, nil
}

func (b postgresBus) Subscribe(ctx context.Context, group, topic string) (<-chan *message.Message, error) {
	subscriber, err := wsql.NewSubscriber(b.db, wsql.SubscriberConfig{
		ConsumerGroup:  group,
		SchemaAdapter:  logSchema{},
		OffsetsAdapter: logSchema{},
		AckDeadline:    &b.config.AckDeadline,
		ResendInterval: resendInterval,
		BackoffManager: waker{ctx, b.listen(ctx, topic), b.config},
	}, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}
	return subscriber.Subscribe(ctx, topic)
}

// listen signals when the topic may have news.
func (b postgresBus) listen(ctx context.Context, topic string) <-chan struct{} {
	wake := make(chan struct{}, 1)
	listener := pq.NewListener(named(b.config.URL, seam.BusListener), limits.Poll/10, limits.Poll, nil)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		_ = listener.Listen(channel) // without it, the poll still delivers
		Wake(wake)
		for notice := range listener.Notify {
			if notice == nil || notice.Extra == topic { // nil follows a reconnect
				Wake(wake)
			}
		}
	}()
	return wake
}

// named gives a connection a name in pg_stat_activity.
func named(address, name string) string {
	if strings.Contains(address, "?") {
		return address + "&fallback_application_name=" + name
	}
	return address + "?fallback_application_name=" + name
}

// waker makes the subscriber wait for a NOTIFY, with a slow poll behind it.
type waker struct {
	ctx    context.Context
	wake   <-chan struct{}
	config Config
}

func (w waker) HandleError(_ watermill.LoggerAdapter, idle bool, err error) time.Duration {
	switch {
	case w.ctx.Err() != nil:
		return time.Hour // the subscriber's own wait ends with the context
	case err != nil:
		w.config.Logger.Warn("cannot read the bus; trying again", "error", err)
		return limits.Poll
	case idle:
		Pause(w.ctx, limits.Poll, w.wake)
	}
	return 0
}

func (b postgresBus) Progress(ctx context.Context, group, topic string) (Progress, error) {
	return postgres.One[Progress](ctx, b.db, `
		SELECT head, acked, acked, head - acked, coalesce((
			SELECT extract(epoch FROM now() - published_at) * 1e9 FROM bus_messages
			WHERE topic = $2 AND position = acked + 1), 0)::bigint
		FROM coalesce((SELECT head FROM bus_topics WHERE topic = $2), 0) AS head,
		     coalesce((SELECT acked FROM bus_offsets WHERE consumer_group = $1 AND topic = $2), 0) AS acked`,
		group, topic)
}

func (b postgresBus) Rewind(ctx context.Context, group, topic string) error {
	rewind := setAcked(group, topic, 0)
	return postgres.Exec(ctx, b.db, rewind.Query+` RETURNING pg_notify('`+channel+`', topic)`, rewind.Args...)
}

func (b postgresBus) Ping(ctx context.Context) error { return b.db.PingContext(ctx) }

func (b postgresBus) Close() error { return errors.Join(b.Publisher.Close(), b.db.Close()) }
