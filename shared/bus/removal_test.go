package bus_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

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

// readOne has a group read and ack a first message. It goes on reading until stop.
func (f fixture) readOne() (in <-chan *message.Message, stop func()) {
	reading, cancel := context.WithCancel(f.Context())
	in = Must(f.Subscribe(reading, "group", topic))(f)
	f.publish("a")
	f.take(in, 1)
	f.awaitAcks("group")
	return in, func() {
		cancel()
		for range in {
		}
	}
}

func TestAMessageThatIsErasedUnreadIsNeitherAHoleNorAnAck(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		ctx := f.Context()
		_, stop := f.readOne()
		stop()

		f.publish("b", "c")
		Check(f, f.Erase(ctx, topic, []int64{2, 3}))
		Equal(f, "groups", Must(f.Groups(ctx))(f), []string{"group"})
		progress := Must(f.Progress(ctx, "group", topic))(f)
		Equal(f, "acked, backlog", []int64{progress.Acked, progress.Backlog}, []int64{1, 0})
		f.publish("d")
		Equal(f, "the group reads", f.take(f.subscribe("group"), 1), []string{"d"})
		Equal(f, "holes", len(Must(f.Holes(ctx, topic, 1, 4))(f)), 0)
	})
}

// JetStream counts the erasure as an ack. A prune that believed it would leave what looks like a restore.
func TestAMessageThatIsErasedWhileAGroupHoldsItIsNoAck(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		ctx := f.Context()
		in, stop := f.readOne()
		f.publish("b")
		<-in
		stop()

		Check(f, f.Erase(ctx, topic, []int64{2}))
		Eventually(f, "nothing waits", func() bool { return Must(f.Backlog(ctx, "group", topic))(f) == 0 })
		Equal(f, "acked", Must(f.Acked(ctx, topic))(f), map[string]int64{"group": 1})
	})
}

func TestATimeThatHasYetToComeHoldsNoPruneBack(t *testing.T) {
	t.Parallel()
	url := URL(t)
	f := fixture{T: t, Bus: Must(bus.Open(t.Context(), bus.Config{URL: url}))(t)}
	defer f.Close()
	f.publish("ahead", "old", "ahead", "old", "ahead", "new", "old", "old")
	Exec(t, Open(t, url), `
		UPDATE bus_messages
		SET published_at = now() + CASE payload WHEN 'ahead' THEN 365 WHEN 'old' THEN -9 ELSE 0 END * interval '1 day'`)

	old := Must(f.Oldest(t.Context(), topic, time.Now().Add(-time.Hour), math.MaxInt64))(t)
	Equal(t, "old", old, bus.Span{First: 1, Last: 4, Messages: 4, Blocked: 2})
}

func TestFindPassesOverOnlyWhatIsPlainlyAboutAnotherAndIsNoGroup(t *testing.T) {
	mayBeHers := []string{
		`{"id":"1","subject":"ada","data":{}}`,
		"\ufeff{\r\n  \"subject\": \"ADA\"}",
		`{"data":{"subject":"bob"},"subject":"ada"}`,
		`{"id":"{","subject":"ada"}`,
		`{"data":{"user_id":"ada"}}`,
		"\x00\xff ADA",
	}
	const his = `{"subject":"bob","data":{"code":"ada"}}`
	onBoth(t, 0, func(f fixture) {
		ctx := f.Context()
		for _, others := range []int{1, 200} { // JetStream reads a short stream in another way
			f.publish(slices.Repeat([]string{his}, others)...)
			if others == 1 {
				f.publish(mayBeHers...)
			}
			var found []string
			visit := func(_ int64, payload []byte) { found = append(found, string(payload)) }
			Check(f, f.Find(ctx, topic, []string{"ada", "eve"}, visit))
			Equal(f, "found", slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(mayBeHers)))
		}
		Equal(f, "copies of hers", Must(f.Copies(ctx, topic, []byte(mayBeHers[5])))(f), []int64{7})
		Equal(f, "copies of his", len(Must(f.Copies(ctx, topic, []byte(his)))(f)), 201)
		Equal(f, "groups", len(Must(f.Acked(ctx, topic))(f)), 0)
	})
}
