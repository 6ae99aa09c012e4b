package outbox

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"

	"example.com/bonuslab/internal/inspect"
	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

type row struct {
	Number, Size                  int64
	Found                         int // how many rows were ready, this one among them
	Topic, TraceParent, Operation string
	Payload                       []byte
}

// publish returns the rows that need another try, and those that the bus will never take.
func (f *forwarder) publish(ctx context.Context, rows []row) (unsent []row, refused map[int64]error) {
	refused = map[int64]error{}
	topics := map[string][]row{}
	for _, r := range rows {
		if err := bus.Check(r.Topic, r.Size); err != nil {
			refused[r.Number] = err
		} else {
			topics[r.Topic] = append(topics[r.Topic], r)
		}
	}
	for topic, rows := range topics {
		err := f.send(ctx, rows)
		oneByOne := errors.Is(err, bus.ErrRefused) // to find the row at fault
		for i, r := range rows {
			if oneByOne {
				err = f.send(ctx, rows[i:i+1])
			}
			if errors.Is(err, bus.ErrRefused) {
				refused[r.Number] = err
			} else if err != nil {
				f.Log.Warn("cannot forward the outbox; trying again", "topic", topic, "error", err)
				f.failed[topic], unsent = time.Now(), append(unsent, rows[i:]...)
				break
			}
		}
	}
	return unsent, refused
}

// send publishes rows of one topic.
func (f *forwarder) send(ctx context.Context, rows []row) (err error) {
	msgs := make([]*message.Message, len(rows))
	for i, r := range rows {
		var e struct {
			ID         string `json:"id"`
			TraceState string `json:"tracestate"`
		}
		_ = json.Unmarshal(r.Payload, &e) // without an id, the bus names the message
		if msgs[i] = message.NewMessage(e.ID, r.Payload); r.Operation != "" {
			msgs[i].Metadata.Set(operation.MetadataKey, r.Operation)
		}
		if r.TraceParent != "" {
			span := tracing.Publish(tracing.Under(ctx, r.TraceParent, e.TraceState), inspect.Of(f.Bus).System(), r.Topic, e.ID)
			defer func() { tracing.End(span, err) }()
		}
	}
	return f.Bus.Publish(rows[0].Topic, msgs...)
}

func (f *forwarder) setAside(ctx context.Context, tx *sql.Tx, refused map[int64]error) error {
	for number, cause := range refused {
		f.Log.Error("an outbox message is set aside; GET /admin/outbox lists those", "number", number, "error", cause)
		err := postgres.Exec(ctx, tx, `INSERT INTO outbox_set_aside VALUES ($1, $2) ON CONFLICT (number) DO UPDATE SET reason = $2`,
			number, text.Short(cause.Error(), 300))
		if err != nil {
			return err
		}
	}
	return nil
}
