package outbox

import (
	"context"
	"database/sql"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// refusals says, by a row's number, why the publisher will never take it.
type refusals map[int64]error

// publish returns the rows that need another try, and those that are refused.
func (f *forwarder) publish(ctx context.Context, rows []row) (unsent []row, refused refusals) {
	refused = refusals{}
	byTopic := map[string][]row{}
	for _, r := range rows {
		if err := checkSendable(r.Topic, r.Size); err != nil {
			refused[r.Number] = err
			continue
		}
		byTopic[r.Topic] = append(byTopic[r.Topic], r)
	}
	for topic, rows := range byTopic {
		left, err := f.publishTopic(ctx, rows, refused)
		if err != nil {
			f.config.Log.Warn("cannot forward the outbox; trying again", "topic", topic, "error", err)
			f.failed[topic] = time.Now()
			unsent = append(unsent, left...)
		}
	}
	return unsent, refused
}

// publishTopic returns, beside an error, the rows that need another try.
func (f *forwarder) publishTopic(ctx context.Context, rows []row, refused refusals) ([]row, error) {
	err := f.send(ctx, rows)
	if err == nil {
		return nil, nil
	}
	if !f.config.IsRefusal(err) {
		return rows, err
	}
	for i, r := range rows { // one at a time, to find the row at fault
		err := f.send(ctx, []row{r})
		switch {
		case err == nil:
		case f.config.IsRefusal(err):
			refused[r.Number] = err
		default:
			return rows[i:], err
		}
	}
	return nil, nil
}

// send publishes rows of one topic.
func (f *forwarder) send(ctx context.Context, rows []row) error {
	msgs := make([]*message.Message, len(rows))
	var spans []trace.Span
	for i, r := range rows {
		var e struct {
			ID         string `json:"id"`
			TraceState string `json:"tracestate"`
		}
		_ = json.Unmarshal(r.Payload, &e) // without an id, the bus names the message
		msgs[i] = message.NewMessage(e.ID, r.Payload)
		if r.Operation != "" {
			msgs[i].Metadata.Set(operation.MetadataKey, r.Operation)
		}
		if r.TraceParent != "" {
			traced := tracing.Under(ctx, r.TraceParent, e.TraceState)
			spans = append(spans, tracing.Publish(traced, f.config.System, r.Topic, e.ID))
		}
	}
	err := f.publisher.Publish(rows[0].Topic, msgs...)
	for _, span := range spans {
		tracing.End(span, err)
	}
	return err
}

func (f *forwarder) setAside(ctx context.Context, tx *sql.Tx, refused refusals) error {
	for number, cause := range refused {
		f.config.Log.Error("an outbox message is set aside; GET /admin/outbox lists those", "number", number, "error", cause)
		err := postgres.Exec(ctx, tx, `
			INSERT INTO outbox_set_aside VALUES ($1, $2) ON CONFLICT (number) DO UPDATE SET reason = $2`,
			number, text.Short(cause.Error(), 300))
		if err != nil {
			return err
		}
	}
	return nil
}
