package bus_test

import (
	"math"
	"testing"
	"time"

	"example.com/bonuslab/shared/bus"
	. "example.com/bonuslab/shared/pgtest"
)

func TestWhatIsRemovedOnPurposeIsNoHole(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		ctx := f.Context()
		f.publish("a", "b", "c", "d", "e")
		Check(f, f.Erase(ctx, topic, []int64{4}))
		Check(f, f.Prune(ctx, topic, 2))
		Check(f, f.Erase(ctx, topic, []int64{4})) // again, as after a crash
		Check(f, f.Prune(ctx, topic, 1))
		Equal(f, "pruned", Must(f.Pruned(ctx, topic))(f), 2)
		Equal(f, "holes", len(Must(f.Holes(ctx, topic, 0, 5))(f)), 0)

		in := f.subscribe("new")
		Equal(f, "a new group reads", f.take(in, 2), []string{"c", "e"})
		f.awaitAcks("new")
		Equal(f, "acked", Must(f.Acked(ctx, topic))(f), map[string]int64{"new": 5})

		Check(f, f.Prune(ctx, topic, 5))
		Check(f, f.Rewind(ctx, "new", topic))
		f.awaitAcks("new")
		f.publish("f")
		Equal(f, "after all was pruned", f.take(in, 1), []string{"f"})
		Equal(f, "holes", len(Must(f.Holes(ctx, topic, 0, 6))(f)), 0)
	})
}

func TestOldestCountsWhatIsThereFromBeforeATime(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		ctx := f.Context()
		f.publish("a", "b", "c", "d")
		between := time.Now()
		f.publish("e")
		Check(f, f.Erase(ctx, topic, []int64{2}))
		all := Must(f.Oldest(ctx, topic, between, math.MaxInt64))(f)
		Equal(f, "all", all, bus.Span{First: 1, Last: 4, Messages: 3})
		Equal(f, "as far as 3", Must(f.Oldest(ctx, topic, between, 3))(f).Messages, 2)
		Equal(f, "none", Must(f.Oldest(ctx, topic, between.Add(-time.Hour), math.MaxInt64))(f).Messages, 0)
	})
}

func TestFindIgnoresLetterCaseAndIsNoGroup(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		ctx := f.Context()
		f.publish("ada", "bob", "\x00\xff ADA", "eve")
		for after, want := range map[int64][]int64{0: {1, 3}, 1: {3}, 4: nil} {
			var found []int64
			visit := func(position int64, _ []byte) { found = append(found, position) }
			Equal(f, "looked as far as", Must(f.Find(ctx, topic, after, "ada", visit))(f), 4)
			Equal(f, "found", found, want)
		}
		Equal(f, "groups", len(Must(f.Acked(ctx, topic))(f)), 0)
	})
}
