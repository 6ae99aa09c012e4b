package bus

import (
	"database/sql"
	"strconv"

	wsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// logSchema is watermill-sql's schema adapter and offsets adapter. The default
// ones order by transaction id, which a restore into a new cluster resets.
type logSchema struct{}

// InsertQuery raises the topic's head and stores the messages below it. The
// head's row lock makes position order equal commit order, so a reader that
// asks for "position > acked" skips nothing.
func (logSchema) InsertQuery(topic string, msgs message.Messages) (wsql.Query, error) {
	metadata := postgres.Array(msgs, encodeMetadata)
	payloads := postgres.Array(msgs, func(m *message.Message) []byte { return m.Payload })
	return statement(`
		WITH raised AS (
			INSERT INTO bus_topics AS t VALUES ($1, $2)
			ON CONFLICT (topic) DO UPDATE SET head = t.head + excluded.head
			RETURNING head - $2 AS base, pg_notify('`+channel+`', topic)
		), stored AS (
			INSERT INTO bus_messages (topic, position, metadata, payload)
			SELECT $1, base + n, metadata, payload
			FROM raised, unnest($3::bytea[], $4::bytea[]) WITH ORDINALITY AS m (metadata, payload, n)
		)
		SELECT base + $2 FROM raised`,
		topic, len(msgs), metadata, payloads), nil
}

// takeTurn locks the offset of group $2 in topic $1. The lock lasts until the
// ack, so one replica reads at a time and the others find nothing. An idle poll
// locks and writes nothing.
const takeTurn = `
	SELECT acked FROM bus_offsets
	WHERE topic = $1 AND consumer_group = $2 AND acked < (SELECT head FROM bus_topics WHERE topic = $1)
	FOR UPDATE SKIP LOCKED`

// SelectQuery frames the waiting messages as one row. It asks for a range of
// positions: with a LIMIT, a table that has no statistics yet is sorted whole.
func (logSchema) SelectQuery(topic, group string, _ wsql.OffsetsAdapter) wsql.Query {
	return statement(`
		WITH turn AS (`+takeTurn+`
		), first AS (
			SELECT min(position) FROM bus_messages WHERE topic = $1 AND position > (TABLE turn)
		), waiting AS (
			SELECT position, metadata, payload, least(length(payload), $3) AS kept,
			       sum(least(length(payload), $3) + length(metadata))
			           OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS bytes
			FROM bus_messages WHERE topic = $1 AND position >= (TABLE first) AND position < (TABLE first) + $4
		)
		SELECT max(position), int8send((TABLE turn)) || string_agg(
			int8send(position) || int8send(length(payload)) || int4send(length(metadata)) || int4send(kept)
			|| metadata || substring(payload FOR kept), '' ORDER BY position)
		FROM waiting WHERE position = (TABLE first) OR bytes <= $5
		HAVING count(*) > 0`,
		topic, group, limits.MessageBytes, limits.BatchMessages, limits.BatchBytes)
}

func (logSchema) UnmarshalMessage(scanner wsql.Scanner) (row wsql.Row, err error) {
	err = scanner.Scan(&row.Offset, &row.Payload)
	row.Msg = message.NewMessage(strconv.FormatInt(row.Offset, 10), row.Payload)
	return row, err
}

func (logSchema) AckMessageQuery(topic string, row wsql.Row, group string) wsql.Query {
	return setAcked(group, topic, row.Offset)
}

func (logSchema) BeforeSubscribingQueries(topic, group string) []wsql.Query {
	return []wsql.Query{joinGroup(group, topic)}
}

// joinGroup looks first, so that a starting replica does not wait on a frozen one's ack.
func joinGroup(group, topic string) wsql.Query {
	return statement(`
		INSERT INTO bus_offsets SELECT $1::text, $2::text
		WHERE NOT EXISTS (SELECT FROM bus_offsets WHERE consumer_group = $1 AND topic = $2)
		ON CONFLICT DO NOTHING`, group, topic)
}

func (logSchema) SubscribeIsolationLevel() sql.IsolationLevel { return sql.LevelReadCommitted }

// The migrations make the tables, and SelectQuery reads the offset itself.

func (logSchema) SchemaInitializingQueries(string) []wsql.Query { return nil }
func (logSchema) NextOffsetQuery(string, string) wsql.Query     { return wsql.Query{} }
func (logSchema) ConsumedMessageQuery(string, wsql.Row, string, []byte) wsql.Query {
	return wsql.Query{}
}

func setAcked(group, topic string, position int64) wsql.Query {
	return statement(`
		UPDATE bus_offsets SET acked = $3 WHERE consumer_group = $1 AND topic = $2`,
		group, topic, position)
}

func statement(query string, args ...any) wsql.Query { return wsql.Query{Query: query, Args: args} }
