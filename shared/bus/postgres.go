package bus

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/migrate"
	"example.com/bonuslab/internal/pgerr"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/position"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

//go:embed migrations
var migrations embed.FS

// channel carries one NOTIFY for each published batch, with its topic.
const channel = "bus"

type postgresBus struct {
	db       *sql.DB
	config   Config
	migrated atomic.Bool
}

func newPostgres(config Config) (Bus, error) {
	connector, err := postgres.Connector(config.URL)
	if err != nil {
		return nil, err
	}
	policy := migrate.Policy{Log: config.Logger}
	if config.NoMigrate {
		policy.Mode = migrate.Require
	}
	migrate.SetPolicy(connector, policy)
	return &postgresBus{db: postgres.Pool(connector), config: config}, nil
}

// pool gives watermill-sql transactions that state what they need.
type pool struct {
	*sql.DB
	first string // the statements that start each
}

func (p pool) BeginTx(ctx context.Context, _ *sql.TxOptions) (*sql.Tx, error) {
	return pgtx.Begin(ctx, p.DB, p.first)
}

// inserter runs the statement of watermill-sql's publisher, and keeps the last position that it has filled.
type inserter struct {
	*sql.DB
	last int64
}

func (i *inserter) ExecContext(ctx context.Context, query string, args ...any) (_ sql.Result, err error) {
	i.last, err = postgres.One[int64](ctx, i.DB, query, args...)
	return nil, err // the publisher reads no result
}

// reading starts a subscriber's transaction, in which the server must wait for the ack as long as we do.
func (b *postgresBus) reading() string {
	const margin = limits.IdleInTransaction - limits.AckDeadline
	timeout := b.config.AckDeadline + margin
	return pgtx.ByIndex + fmt.Sprint(`SET LOCAL idle_in_transaction_session_timeout = `, timeout.Milliseconds())
}

// Migrate creates or upgrades the tables of a bus on PostgreSQL. Open does that
// too, so call it only to migrate in a step of its own.
func Migrate(ctx context.Context, db *sql.DB) error {
	return postgres.Migrate(ctx, db, "bus", migrations)
}

// migrate makes the tables, the first time that the database can be reached.
func (b *postgresBus) migrate(ctx context.Context) error {
	if b.migrated.Load() {
		return nil
	}
	err := b.db.PingContext(ctx)
	if err == nil {
		err = Migrate(ctx, b.db)
	}
	b.migrated.CompareAndSwap(false, err == nil)
	return err
}

// noteLostTables has the next call migrate again, if an empty database has taken the place of the bus's.
func (b *postgresBus) noteLostTables(err error) error {
	if pgerr.Code(err) == pgerr.UndefinedTable {
		b.migrated.Store(false)
	}
	return err
}

func (b *postgresBus) Publish(topic string, msgs ...*message.Message) error {
	if err := b.migrate(context.Background()); err != nil {
		return err
	}
	inserted := &inserter{DB: b.db}
	publisher, err := wsql.NewPublisher(inserted, wsql.PublisherConfig{SchemaAdapter: logSchema{}}, nil)
	if err != nil {
		return err
	}
	if err := publisher.Publish(topic, msgs...); err != nil {
		return refusedByPostgres(b.noteLostTables(err))
	}
	first := inserted.last - int64(len(msgs)) + 1
	for i, msg := range msgs {
		position.Tell(msg, first+int64(i))
	}
	return nil
}

func refusedByPostgres(err error) error {
	if errors.Is(err, wsql.ErrInvalidTopicName) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

func (b *postgresBus) Subscribe(ctx context.Context, group, topic string) (_ <-chan *message.Message, err error) {
	if err := b.migrate(ctx); err != nil {
		return nil, err
	}

	listening, stop := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	wake, err := postgres.Listen(listening, b.config.URL, channel)
	if err != nil {
		return nil, err
	}

	subscriber, err := wsql.NewSubscriber(pool{DB: b.db, first: b.reading()}, wsql.SubscriberConfig{
		ConsumerGroup:  group,
		SchemaAdapter:  logSchema{},
		OffsetsAdapter: logSchema{},
		AckDeadline:    &b.config.AckDeadline,
		ResendInterval: resendInterval,
		BackoffManager: &waker{ctx: ctx, wake: wake, bus: b, group: group, topic: topic},
	}, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}
	batches, err := subscriber.Subscribe(ctx, topic)
	return batches, refusedByPostgres(err)
}

// waker makes a subscriber wait for a NOTIFY, with a slow poll behind it.
type waker struct {
	ctx          context.Context
	wake         <-chan struct{}
	bus          *postgresBus
	group, topic string
	joined       time.Time
}

func (w *waker) HandleError(_ watermill.LoggerAdapter, idle bool, err error) time.Duration {
	switch {
	case w.ctx.Err() != nil:
		return time.Hour // the subscriber's own wait ends with the context
	case err != nil:
		w.bus.config.Logger.Warn("cannot read the bus; trying again", "error", err)
		w.rejoin()
		return limits.Poll
	case idle:
		w.rejoin()
		wait.Pause(w.ctx, limits.Poll, w.wake)
	}
	return 0
}

// rejoin is for a bus that was restored from before the group joined, which would give it nothing for ever.
func (w *waker) rejoin() {
	if time.Since(w.joined) < limits.Poll {
		return
	}
	w.joined = time.Now()
	ctx, cancel := context.WithTimeout(w.ctx, limits.ConnectTime)
	defer cancel()
	_ = w.bus.Join(ctx, w.group, w.topic) // the next read reports an outage
}

// Progress counts from the next message that is there, so that a hole is no backlog.
func (b *postgresBus) Progress(ctx context.Context, group, topic string) (Progress, error) {
	if err := b.migrate(ctx); err != nil {
		return Progress{}, err
	}
	return postgres.One[Progress](ctx, b.db, `
		SELECT head, acked, acked, coalesce(head - position + 1, 0),
		       coalesce(extract(epoch FROM now() - published_at) * 1e9, 0)::bigint, 0
		FROM coalesce((SELECT head FROM bus_topics WHERE topic = $2), 0) AS head
		CROSS JOIN coalesce((SELECT acked FROM bus_offsets WHERE consumer_group = $1 AND topic = $2), 0) AS acked
		LEFT JOIN LATERAL (
			SELECT position, published_at FROM bus_messages
			WHERE topic = $2 AND position > acked ORDER BY position LIMIT 1
		) next ON true`,
		group, topic)
}

// Rewind keeps the acks of pruned messages, which are how a later restore is noticed.
func (b *postgresBus) Rewind(ctx context.Context, group, topic string) error {
	return postgres.Exec(ctx, b.db, `
		UPDATE bus_offsets SET acked = least(acked, coalesce((SELECT pruned FROM bus_removed WHERE topic = $2), 0))
		WHERE consumer_group = $1 AND topic = $2
		RETURNING pg_notify('`+channel+`', topic)`,
		group, topic)
}

func (b *postgresBus) Ping(ctx context.Context) error {
	if err := b.migrate(ctx); err != nil {
		return err
	}
	return pgtx.Writable(ctx, b.db)
}

func (b *postgresBus) Close() error { return b.db.Close() }
