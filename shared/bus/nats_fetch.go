package bus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/limits"
)

// Each pull asks for no more than its consumer's max_batch, max_bytes and max_expires allow.

// fetchBytes is about limits.BatchMessages ordinary messages. Only bytes bound
// the memory. So a pull of small messages is handed over as several batches.
const fetchBytes = 400 << 10

// fetchOne waits a while for one message, of any size.
func (s *natsSubscription) fetchOne(ctx context.Context) ([]jetstream.Msg, error) {
	if time.Since(s.checkedAt) >= limits.Poll {
		if err := s.checkAgain(ctx); err != nil {
			return nil, err
		}
	}

	const patience = 2 * limits.Poll
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	until := jetstream.FetchContext(waiting)
	if allowed := s.settings().MaxRequestExpires; allowed > 0 && allowed < patience {
		until = jetstream.FetchMaxWait(allowed)
	}
	msgs, err := s.pull(ctx, 1, until)
	if len(msgs) == 0 && waiting.Err() == nil {
		return nil, err
	}
	return msgs, nil
}

// fetch waits for one message, and adds those that are waiting behind it.
func (s *natsSubscription) fetch(ctx context.Context) ([]jetstream.Msg, error) {
	msgs, err := s.fetchOne(ctx)
	if len(msgs) == 0 {
		return nil, err
	}
	about, err := msgs[0].Metadata()
	if err != nil {
		return msgs, err
	}
	if about.NumPending == 0 && about.NumDelivered == 1 {
		return msgs, nil
	}

	allowed := s.settings()
	rest, err := s.pull(ctx, atMost(8*limits.BatchMessages, allowed.MaxRequestBatch),
		jetstream.FetchMaxBytes(atMost(fetchBytes, allowed.MaxRequestMaxBytes)),
		jetstream.FetchMaxWait(atMost(10*time.Millisecond, allowed.MaxRequestExpires)))
	return append(msgs, rest...), err
}

// atMost takes a limit of 0 for none.
func atMost[T int | time.Duration](wanted, limit T) T { return min(wanted, cmp.Or(limit, wanted)) }

func (s *natsSubscription) pull(
	ctx context.Context, count int, options ...jetstream.FetchOpt,
) (msgs []jetstream.Msg, _ error) {
	if groups := s.settings().PriorityGroups; len(groups) > 0 {
		options = append(options, jetstream.FetchPriorityGroup(groups[0]))
	}
	batch, err := s.consumer.Fetch(count, options...)
	if err != nil {
		return nil, err
	}
	for msg := range batch.Messages() {
		msgs = append(msgs, msg)
	}
	if slices.ContainsFunc(msgs, lacksPayload) { // headers_only may have been set since the last check
		if err := s.checkAgain(ctx); err != nil {
			return nil, errors.Join(err, answerAll(msgs, jetstream.Msg.Nak))
		}
	}
	return msgs, batch.Error()
}

func lacksPayload(msg jetstream.Msg) bool {
	return len(msg.Data()) == 0 && msg.Headers().Get(nats.MsgSize) != ""
}
