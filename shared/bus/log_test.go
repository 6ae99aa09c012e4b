package bus_test

import (
	"math"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/position"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
)

func TestATopicIsReadByPositionAndForNoGroup(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		ctx := f.Context()
		read := func(after, until int64) (payloads []string) {
			for _, d := range Must(f.Read(ctx, topic, after, until))(f) {
				payloads = append(payloads, string(d.Payload))
			}
			return payloads
		}
		Equal(f, "the head of an unused topic", Must(f.Head(ctx, topic))(f), 0)
		f.publish("a", "b", "c")
		last := message.NewMessage("fourth", []byte("d"))
		last.Metadata.Set(position.StampKey, "mine")
		told := position.Ask(last)
		Check(f, f.Publish(topic, last))
		Check(f, f.Erase(ctx, topic, []int64{2}))

		Equal(f, "its position, and the head", []int64{*told, Must(f.Head(ctx, topic))(f)}, []int64{4, 4})
		Equal(f, "up to the third", read(0, 3), []string{"a", "c"})
		Equal(f, "the erased one", read(1, 2), nil)
		again := Must(f.ReadMessages(ctx, topic, 3, math.MaxInt64))(f)[4]
		Equal(f, "the fourth", []string{again.UUID, again.Metadata[position.StampKey]}, []string{"fourth", "mine"})
		Equal(f, "groups", len(Must(f.Acked(ctx, topic))(f)), 0)

		Check(f, f.Join(ctx, "keeper", topic))
		Equal(f, "after a join", Must(f.Acked(ctx, topic))(f), map[string]int64{"keeper": 0})
		Check(f, f.Leave(ctx, "keeper", topic))
		Equal(f, "after it has left", len(Must(f.Acked(ctx, topic))(f)), 0)
	})
}

func TestOneReadHoldsNoMoreThanABatch(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		f.publish(make([]string, limits.BatchMessages+1)...)
		Equal(f, "small ones", len(Must(f.Read(f.Context(), topic, 0, math.MaxInt64))(f)), limits.BatchMessages)
		for range 20 {
			f.publish(strings.Repeat("x", limits.MessageBytes+1))
		}
		large := Must(f.Read(f.Context(), topic, limits.BatchMessages+1, math.MaxInt64))(f)
		Equal(f, "fewer than all large ones", len(large) < 20, true)
		Equal(f, "size, and what is kept", []int{int(large[0].Size), len(large[0].Payload)},
			[]int{limits.MessageBytes + 1, limits.MessageBytes})
	})
}

func TestAReaderGoesOnWhenAnEmptyDatabaseTakesThePlaceOfTheBus(t *testing.T) {
	t.Parallel()
	url := URL(t)
	f := fixture{T: t, Bus: Must(bus.Open(t.Context(), bus.Config{URL: url}))(t)}
	t.Cleanup(func() { Check(t, f.Close()) })
	in := f.subscribe("g")
	Exec(t, Open(t, url), `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	Eventually(t, "the bus takes a message", func() bool {
		return f.Publish(topic, message.NewMessage("1", []byte("after"))) == nil
	})
	Equal(t, "delivered", f.take(in, 1), []string{"after"})
}
