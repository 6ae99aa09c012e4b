package main

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"sync/atomic"
	"time"

	wsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"example.com/bonuslab/shared/events"
)

// oneMessage is the best that a transaction for each message allows: all the
// service's rows, with the same guards, in one prepared statement.
const oneMessage = `
	WITH stored AS (
		INSERT INTO ledger_inbox (id, source, digest, topic, type, subject, size, payload)
		VALUES ($1, $2, $3, $4, $4, $5, length($6::bytea), $6) ON CONFLICT DO NOTHING RETURNING number
	), inbox AS (
		SELECT number, true AS fresh FROM stored
		UNION ALL SELECT number, false FROM ledger_inbox WHERE id = $1 AND source = $2 AND digest = $3 LIMIT 1
	), consumers (consumer) AS (
		VALUES ('welcome-bonus@1'), ('members@1')
	), receipts AS (
		INSERT INTO ledger_receipts SELECT number, 2, 1, $1, $2, consumer FROM inbox, consumers
		ON CONFLICT DO NOTHING RETURNING consumer
	), claimed AS (
		INSERT INTO users_who_received_bonus SELECT $5::uuid FROM receipts WHERE consumer = 'welcome-bonus@1'
		ON CONFLICT DO NOTHING RETURNING user_id
	), balance AS (
		INSERT INTO balances AS b SELECT user_id, 50, 1 FROM claimed
		ON CONFLICT (user_id) DO UPDATE SET balance = b.balance + 50, version = b.version + 1 RETURNING user_id, version
	), granted AS (
		INSERT INTO account_events (user_id, version, type, amount, cause_type, cause_source, cause_id)
		SELECT user_id, version, 'granted', 50, $4, $2, $1 FROM balance
	), member AS (
		INSERT INTO members_v1 SELECT $5::uuid, $7 FROM receipts WHERE consumer = 'members@1' ON CONFLICT DO NOTHING
	)
	INSERT INTO ledger_evidence (inbox, consumer, delivery_kind, decision, reason, schema_version, result_version)
	SELECT number, consumer, CASE WHEN fresh THEN 'initial-delivery' ELSE 'duplicate-delivery' END,
	       CASE WHEN consumer IN (TABLE receipts) THEN 'effect-recorded' ELSE 'duplicate-or-replay-suppressed' END,
	       '', 2, 1
	FROM inbox, consumers`

// peer is the handler of stock Watermill and of River.
type peer struct {
	pool    *pgxpool.Pool
	handled atomic.Int64
	failure atomic.Pointer[error]
}

func (s *site) newPeer(ctx context.Context) (*peer, error) {
	if err := s.migrate(ctx, "bonus"); err != nil {
		return nil, err
	}
	pool, err := pgxpool.New(ctx, s.urls["bonus"]+"&pool_max_conns=20")
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, pool.Close)
	return &peer{pool: pool}, nil
}

func (p *peer) handle(ctx context.Context, payload []byte) error {
	err := p.store(ctx, payload)
	p.handled.Add(1)
	if err != nil {
		p.failure.Store(&err)
	}
	return err
}

func (p *peer) store(ctx context.Context, payload []byte) error {
	e, err := events.Parse(payload)
	if err != nil {
		return err
	}
	data, err := events.UserRegisteredV2(e.Data)
	if err != nil {
		return err
	}
	digest := sha256.Sum256(payload)
	_, err = p.pool.Exec(ctx, oneMessage, e.ID, e.Source, digest[:16], e.Type, data.UserID, payload, e.Time)
	return err
}

func (p *peer) rate(ctx context.Context, count int) (float64, error) {
	return rate(ctx, count, func() (bool, error) {
		if failure := p.failure.Load(); failure != nil {
			return false, *failure
		}
		return p.handled.Load() >= int64(count), nil
	})
}

// stockTopic is a topic in watermill-sql's default schema.
type stockTopic struct {
	*wsql.Publisher
	subscriber *wsql.Subscriber
}

// stockTopic polls at the given interval, or at the library's default for 0.
func (s *site) stockTopic(ctx context.Context, database string, poll time.Duration) (t stockTopic, err error) {
	db, err := s.open(ctx, database)
	if err != nil {
		return t, err
	}
	t.subscriber, err = wsql.NewSubscriber(db, wsql.SubscriberConfig{
		SchemaAdapter:  wsql.DefaultPostgreSQLSchema{},
		OffsetsAdapter: wsql.DefaultPostgreSQLOffsetsAdapter{},
		PollInterval:   poll,
	}, nil)
	if err != nil {
		return t, err
	}
	s.onClose(t.subscriber.Close)
	t.Publisher, err = stockPublisher(db)
	if err != nil {
		return t, err
	}
	return t, t.subscriber.SubscribeInitialize(topic)
}

func stockPublisher(db wsql.ContextExecutor) (*wsql.Publisher, error) {
	return wsql.NewPublisher(db, wsql.PublisherConfig{SchemaAdapter: wsql.DefaultPostgreSQLSchema{}}, nil)
}

func (t stockTopic) consume(ctx context.Context, handle func(context.Context, []byte) error) error {
	msgs, err := t.subscriber.Subscribe(ctx, topic)
	if err != nil {
		return err
	}
	go func() {
		for msg := range msgs {
			if err := handle(ctx, msg.Payload); err != nil {
				msg.Nack()
				continue
			}
			msg.Ack()
		}
	}()
	return nil
}

func (s *site) drainStock(ctx context.Context, count int) (float64, error) {
	p, err := s.newPeer(ctx)
	if err != nil {
		return 0, err
	}
	stock, err := s.stockTopic(ctx, "bus", 0)
	if err != nil {
		return 0, err
	}
	if err := fill(stock, count); err != nil {
		return 0, err
	}
	if err := s.quiesce(ctx); err != nil {
		return 0, err
	}

	if err := stock.consume(ctx, p.handle); err != nil {
		return 0, err
	}
	return p.rate(ctx, count)
}

type riverJob struct {
	Event string `json:"event"`
}

func (riverJob) Kind() string { return topic }

func (s *site) drainRiver(ctx context.Context, count int) (float64, error) {
	p, err := s.newPeer(ctx)
	if err != nil {
		return 0, err
	}
	queue, err := pgxpool.New(ctx, s.urls["bus"])
	if err != nil {
		return 0, err
	}
	s.closers = append(s.closers, queue.Close)
	client, err := newRiver(ctx, queue, p)
	if err != nil {
		return 0, err
	}

	if err := fillRiver(ctx, client, count); err != nil {
		return 0, err
	}
	if _, err := queue.Exec(ctx, `ANALYZE river_job`); err != nil {
		return 0, err
	}
	if err := s.quiesce(ctx); err != nil {
		return 0, err
	}

	if err := client.Start(ctx); err != nil {
		return 0, err
	}
	s.onClose(func() error { return client.Stop(ctx) })
	return p.rate(ctx, count)
}

// newRiver makes River's tables, and a client whose workers run the peer.
func newRiver(ctx context.Context, queue *pgxpool.Pool, p *peer) (*river.Client[pgx.Tx], error) {
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(riverpgxv5.New(queue), &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}

	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[riverJob]) error {
		return p.handle(ctx, []byte(job.Args.Event))
	}))
	return river.NewClient(riverpgxv5.New(queue), &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1000}},
		Workers:           workers,
		Logger:            quiet,
		FetchCooldown:     2 * time.Millisecond,
		FetchPollInterval: 20 * time.Millisecond,
	})
}

func fillRiver(ctx context.Context, client *river.Client[pgx.Tx], count int) error {
	return generate(count, func(batch []*message.Message) error {
		jobs := make([]river.InsertManyParams, len(batch))
		for i, msg := range batch {
			jobs[i].Args = riverJob{Event: string(msg.Payload)}
		}
		_, err := client.InsertManyFast(ctx, jobs)
		return err
	})
}
