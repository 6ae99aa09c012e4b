package bus_test

import (
	"errors"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/bonuslab/shared/bus"
	. "example.com/bonuslab/shared/pgtest"
)

func onNATS(t *testing.T) (fixture, jetstream.Stream) {
	t.Parallel()
	url := natsURL(t)
	f := fixture{T: t, Bus: Must(bus.Open(t.Context(), bus.Config{URL: url}))(t)}
	conn := Must(nats.Connect(url))(t)
	t.Cleanup(func() {
		conn.Close()
		Check(t, f.Close())
	})
	f.publish(make([]string, 10)...)
	js := Must(jetstream.New(conn))(t)
	return f, Must(js.Stream(t.Context(), "a_topic"))(t)
}

func TestJetStreamRefusesAMessageThatIsTooLargeBeforeItsNeighboursAreStored(t *testing.T) {
	f, stream := onNATS(t)
	err := f.Publish(topic, message.NewMessage("1", nil), message.NewMessage("2", make([]byte, 1<<20)))
	Equal(t, "refused", errors.Is(err, bus.ErrRefused), true)
	f.publish("later")
	Equal(t, "messages", Must(stream.Info(t.Context()))(t).State.Msgs, 11)
}

func TestJetStreamShowsWhatWasPurgedOrDeleted(t *testing.T) {
	f, stream := onNATS(t)
	Check(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(4)))
	for _, position := range []uint64{6, 7, 10} {
		Check(t, stream.DeleteMsg(t.Context(), position))
	}
	holes := func(after int64) []bus.Hole {
		return Must(f.Holes(t.Context(), topic, after, 0))(t)
	}
	Equal(t, "after 1", holes(1), []bus.Hole{{First: 2, Last: 3}, {First: 6, Last: 7}, {First: 10, Last: 10}})
	Equal(t, "after 7", holes(7), []bus.Hole{{First: 10, Last: 10}})
}
