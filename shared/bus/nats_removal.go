package bus

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Oldest bisects the stream, whose times only rise.
func (b *natsBus) Oldest(ctx context.Context, topic string, before time.Time, until int64) (Span, error) {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return Span{}, err
	}
	info, err := stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil || info.State.Msgs == 0 {
		return Span{}, err
	}

	span := Span{First: int64(info.State.FirstSeq)}
	low := span.First
	high := min(until, int64(info.State.LastSeq))
	for low <= high {
		middle := (low + high) / 2
		next, err := firstFrom(ctx, stream, topic, uint64(middle))
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			high = middle - 1
		case err != nil:
			return Span{}, err
		case next.Time.Before(before):
			span.Last = middle
			low = middle + 1
		default:
			high = middle - 1
		}
	}

	deleted, _ := slices.BinarySearch(info.State.Deleted, uint64(span.Last+1))
	span.Messages = max(0, span.Last-span.First+1-int64(deleted))
	return span, nil
}

func (b *natsBus) Prune(ctx context.Context, topic string, until int64) error {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return err
	}
	if c := stream.CachedInfo().Config; c.DenyPurge {
		return wrongStream(c.Name, "has deny_purge, so pruning is not permitted; replace it with one that has not")
	}

	err = b.noteRemoval(ctx, topic, func(r *removed) {
		r.Pruned = max(r.Pruned, until)
		r.Erased = slices.DeleteFunc(r.Erased, func(position int64) bool { return position <= until })
	})
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(uint64(until)+1))
}

// Erase has the server overwrite the messages in its files.
func (b *natsBus) Erase(ctx context.Context, topic string, positions []int64) error {
	stream, err := b.stream(ctx, topic)
	if err != nil {
		return err
	}
	if c := stream.CachedInfo().Config; c.DenyDelete && len(positions) > 0 {
		return wrongStream(c.Name, "has deny_delete, so erasing is not permitted; replace it with one that has not")
	}

	err = b.noteRemoval(ctx, topic, func(r *removed) {
		r.Erased = append(r.Erased, positions...)
		slices.Sort(r.Erased)
		r.Erased = slices.Compact(r.Erased)
	})
	if err != nil {
		return err
	}
	for _, position := range positions {
		err := stream.SecureDeleteMsg(ctx, uint64(position))
		if err != nil && !isGone(ctx, stream, position) { // or else somebody was faster
			return err
		}
	}
	return nil
}

func isGone(ctx context.Context, stream jetstream.Stream, position int64) bool {
	_, err := stream.GetMsg(ctx, uint64(position))
	return errors.Is(err, jetstream.ErrMsgNotFound)
}

func (b *natsBus) Pruned(ctx context.Context, topic string) (int64, error) {
	stream, err := b.stream(ctx, topic)
	if err != nil || stream.CachedInfo().State.FirstSeq <= 1 {
		return 0, err
	}
	r, err := b.removed(ctx, topic, stream.CachedInfo().State)
	return r.Pruned, err
}

// removedBucket is a key-value bucket with a removed for each topic.
const (
	removedBucket = "bus_removed"
	removedStream = "KV_" + removedBucket
)

// removedKey is in hex, because not every topic can be a key.
func removedKey(topic string) string { return hex.EncodeToString([]byte(topic)) }

// removed believes the stream over the bucket: the stream may have been replaced, or a purge cut short.
func (b *natsBus) removed(ctx context.Context, topic string, state jetstream.StreamState) (removed, error) {
	js, err := b.connect()
	if err != nil {
		return removed{}, err
	}
	bucket, err := js.KeyValue(ctx, removedBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return removed{}, nil
	}
	if err != nil {
		return removed{}, err
	}

	r, _, err := readRemoved(ctx, bucket, topic)
	if err != nil {
		return removed{}, err
	}
	r.Pruned = min(r.Pruned, max(0, int64(state.FirstSeq)-1))
	return r, nil
}

func readRemoved(ctx context.Context, bucket jetstream.KeyValue, topic string) (r removed, revision uint64, _ error) {
	entry, err := bucket.Get(ctx, removedKey(topic))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return r, 0, nil
	}
	if err != nil {
		return r, 0, err
	}
	err = json.Unmarshal(entry.Value(), &r)
	return r, entry.Revision(), err
}

// noteRemoval comes before the removal, so that no reader sees a hole in between.
func (b *natsBus) noteRemoval(ctx context.Context, topic string, change func(*removed)) error {
	js, err := b.connect()
	if err != nil {
		return err
	}
	bucket, err := js.KeyValue(ctx, removedBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = b.createBucket(ctx, js, removedBucket)
	}
	if err != nil {
		return explain(removedStream, err)
	}

	for {
		r, revision, err := readRemoved(ctx, bucket, topic)
		if err != nil {
			return err
		}
		change(&r)
		encoded, _ := json.Marshal(r) // numbers always encode
		_, err = bucket.Update(ctx, removedKey(topic), encoded, revision)
		if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return explain(removedStream, err)
		}
	}
}
