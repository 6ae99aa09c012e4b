package outbox

import (
	"context"
	"database/sql"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/trace"

	"example.com/bonuslab/internal/position"
	"example.com/bonuslab/internal/tracing"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// refusals says, by a row's number, why the publisher will never take it.
type refusals map[int64]error

// publishing is what has come of some rows. Those that are neither unsent nor refused are sent.
type publishing struct {
	unsent  []row // need another try
	refused refusals
	placed  []placed // where the sent ones are, if the publisher tells
}

func (f *forwarder) publish(ctx context.Context, rows []row) *publishing {
	result := &publishing{refused: refusals{}}
	byTopic := map[string][]row{}
	for _, r := range rows {
		if err := checkSendable(r.Topic, r.Size); err != nil {
			result.refused[r.Number] = err
			continue
		}
		byTopic[r.Topic] = append(byTopic[r.Topic], r)
	}
	for topic, rows := range byTopic {
		left, err := f.publishTopic(ctx, rows, result)
		if err != nil {
			f.config.Log.Warn("cannot forward the outbox; trying again", "topic", topic, "error", err)
			f.failed[topic] = time.Now()
			result.unsent = append(result.unsent, left...)
		}
	}
	return result
}

// publishTopic returns, beside an error, the rows that need another try.
func (f *forwarder) publishTopic(ctx context.Context, rows []row, result *publishing) ([]row, error) {
	left, err := f.send(ctx, rows, result)
	if err == nil || !f.config.IsRefusal(err) {
		return left, err
	}
	for i, r := range left { // one at a time, to find the row at fault
		_, err := f.send(ctx, []row{r}, result)
		switch {
		case err == nil:
		case f.config.IsRefusal(err):
			result.refused[r.Number] = err
		default:
			return left[i:], err
		}
	}
	return nil, nil
}

// send publishes rows of one topic. Beside an error it returns those that the publisher has not stored:
// a stream that is nearly full takes the start of a batch.
func (f *forwarder) send(ctx context.Context, rows []row, result *publishing) (left []row, _ error) {
	msgs := make([]*message.Message, len(rows))
	positions := make([]*int64, len(rows))
	var spans []trace.Span
	for i, r := range rows {
		var traceState string
		msgs[i], traceState = f.messageOf(r)
		positions[i] = position.Ask(msgs[i])
		if r.TraceParent != "" {
			traced := tracing.Under(ctx, r.TraceParent, traceState)
			spans = append(spans, tracing.Publish(traced, f.config.System, r.Topic, msgs[i].UUID))
		}
	}
	err := f.publisher.Publish(rows[0].Topic, msgs...)
	for _, span := range spans {
		tracing.End(span, err)
	}

	stored := placed{topic: rows[0].Topic}
	for i, r := range rows {
		switch {
		case *positions[i] > 0:
			stored.add(r.Number, *positions[i], msgs[i].UUID)
		case err != nil:
			left = append(left, r)
		}
	}
	if f.busLog != nil && len(stored.numbers) > 0 {
		result.placed = append(result.placed, stored)
	}
	return left, err
}

func (f *forwarder) messageOf(r row) (_ *message.Message, traceState string) {
	var e struct {
		ID         string `json:"id"`
		TraceState string `json:"tracestate"`
	}
	_ = json.Unmarshal(r.Payload, &e) // without an id, the bus names the message
	msg := message.NewMessage(e.ID, r.Payload)
	if r.Operation != "" {
		msg.Metadata.Set(operation.MetadataKey, r.Operation)
	}
	if f.busLog != nil {
		msg.Metadata.Set(position.StampKey, r.Stamp)
	}
	return msg, e.TraceState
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
