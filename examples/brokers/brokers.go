package main

import (
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"
)

const topic, group = "user.registered", "welcome"

var logger = watermill.NewSlogLogger(slog.Default())

// Each function sets a broker up so that nothing is lost: a new group reads from
// the start, and what a dead consumer had not acked goes to another.
var brokers = map[string]func(address string) (message.Publisher, message.Subscriber, error){
	"sql": openSQL, "rabbitmq": openRabbitMQ, "redis": openRedis, "kafka": openKafka,
}

// openSQL takes a PostgreSQL URL.
func openSQL(address string) (message.Publisher, message.Subscriber, error) {
	db, err := sql.Open("pgx", address)
	if err != nil {
		return nil, nil, err
	}
	schema := wsql.DefaultPostgreSQLSchema{}
	publisher, err := wsql.NewPublisher(db, wsql.PublisherConfig{
		SchemaAdapter:        schema,
		AutoInitializeSchema: true,
	}, logger)
	if err != nil {
		return nil, nil, err
	}
	subscriber, err := wsql.NewSubscriber(db, wsql.SubscriberConfig{
		SchemaAdapter:    schema,
		OffsetsAdapter:   wsql.DefaultPostgreSQLOffsetsAdapter{},
		InitializeSchema: true,
		ConsumerGroup:    group,
		PollInterval:     100 * time.Millisecond,
	}, logger)
	return closingPool{publisher, db}, subscriber, err
}

// closingPool closes the pool with the publisher, which watermill-sql leaves to its caller.
type closingPool struct {
	message.Publisher
	db *sql.DB
}

func (p closingPool) Close() error { return errors.Join(p.Publisher.Close(), p.db.Close()) }

// openRabbitMQ takes an amqp:// URL. The topic is a durable queue, which its consumers share.
func openRabbitMQ(address string) (message.Publisher, message.Subscriber, error) {
	config := amqp.NewDurableQueueConfig(address)
	config.Publish.ConfirmDelivery = true
	config.Marshaler = amqpMarshaler{}
	publisher, err := amqp.NewPublisher(config, logger)
	if err != nil {
		return nil, nil, err
	}
	subscriber, err := amqp.NewSubscriber(config, logger)
	if err != nil {
		return nil, nil, err
	}
	// RabbitMQ drops what is published before its queue exists.
	return publisher, subscriber, subscriber.SubscribeInitialize(topic)
}

// openRedis takes host:port.
func openRedis(address string) (message.Publisher, message.Subscriber, error) {
	client := func() *redis.Client { return redis.NewClient(&redis.Options{Addr: address}) } // each closes its own
	publisher, err := redisstream.NewPublisher(redisstream.PublisherConfig{Client: client()}, logger)
	if err != nil {
		return nil, nil, err
	}
	subscriber, err := redisstream.NewSubscriber(redisstream.SubscriberConfig{
		Client:        client(),
		ConsumerGroup: group,
		Unmarshaller:  redisUnmarshaler{},
		ClaimInterval: time.Second,
		MaxIdleTime:   3 * time.Second, // when to take over another consumer's message
	}, logger)
	return publisher, subscriber, err
}

// openKafka takes host:port.
func openKafka(address string) (message.Publisher, message.Subscriber, error) {
	publishing := kafka.DefaultSaramaSyncPublisherConfig()
	publishing.Producer.RequiredAcks = sarama.WaitForAll // the default waits for the leader alone
	publisher, err := kafka.NewPublisher(kafka.PublisherConfig{
		Brokers:               []string{address},
		Marshaler:             kafka.DefaultMarshaler{},
		OverwriteSaramaConfig: publishing,
	}, logger)
	if err != nil {
		return nil, nil, err
	}
	config := kafka.DefaultSaramaSubscriberConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest // the default skips all that came before the group
	subscriber, err := kafka.NewSubscriber(kafka.SubscriberConfig{
		Brokers:               []string{address},
		ConsumerGroup:         group,
		Unmarshaler:           kafka.DefaultMarshaler{},
		OverwriteSaramaConfig: config,
	}, logger)
	return publisher, subscriber, err
}
