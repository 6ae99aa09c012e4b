package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/telemetry"
)

func (o *Outbox) forward(ctx context.Context) error {
	for ctx.Err() == nil {
		switch sent, err := o.forwardBatch(ctx); {
		case err != nil:
			o.Log.Warn("cannot forward the outbox; trying again", "error", err)
			bus.Pause(ctx, limits.Poll, nil)
		case sent < limits.BatchMessages:
			// Under load, a short rest makes batches that are cheaper at every
			// later step. After a lone message there is none.
			time.Sleep(min(time.Duration(sent-1)*2*time.Millisecond, 50*time.Millisecond))
			bus.Pause(ctx, limits.Poll, o.wake)
		}
	}
	return nil
}

type row struct {
	Number                        int64
	Topic, TraceParent, Operation string
	Payload                       []byte
}

// eventID is the CloudEvent's id, which is also the Watermill message's UUID.
func (r row) eventID() string {
	var e struct {
		ID string `json:"id"`
	}
	_ = json.Unmarshal(r.Payload, &e) // without one, the bus names the message
	return e.ID
}

// forwardBatch publishes and then commits the mark. A crash between the two
// publishes again: that is why delivery is at least once. Rows are found by
// their mark and not by a cursor, so one that commits late is not skipped.
func (o *Outbox) forwardBatch(ctx context.Context) (sent int, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.TransactionTime)
	defer cancel()
	err = postgres.InTx(ctx, o.DB, func(tx *sql.Tx) error {
		rows, err := postgres.Select[row](ctx, tx, `
			WITH taken AS (
				UPDATE outbox SET unsent = false WHERE number = ANY (ARRAY(
					SELECT number FROM outbox WHERE unsent ORDER BY number LIMIT $1 FOR UPDATE SKIP LOCKED))
				RETURNING number, topic, traceparent, operation, payload
			) SELECT * FROM taken ORDER BY number`, limits.BatchMessages)
		if err != nil {
			return err
		}
		sent = len(rows)
		return o.publish(ctx, rows)
	})
	return sent, err
}

func (o *Outbox) publish(ctx context.Context, rows []row) error {
	topics := map[string][]*message.Message{}
	for _, r := range rows {
		msg := message.NewMessage(r.eventID(), r.Payload)
		if r.Operation != "" {
			msg.Metadata.Set(operation.MetadataKey, r.Operation)
		}
		if r.TraceParent != "" {
			_, span := telemetry.Start(ctx, r.TraceParent, "publish "+r.Topic, trace.SpanKindProducer)
			defer span.End()
		}
		topics[r.Topic] = append(topics[r.Topic], msg)
	}
	for topic, msgs := range topics {
		if err := o.Bus.Publish(topic, msgs...); err != nil {
			return fmt.Errorf("publish %s: %w", topic, err)
		}
	}
	return nil
}
