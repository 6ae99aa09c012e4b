package bus_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats-server/v2/server"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
)

func TestMain(m *testing.M) { Main(m) }

const topic = "a.topic"

func natsURL(t testing.TB) string {
	s := Must(server.NewServer(&server.Options{
		Host:      "127.0.0.1",
		Port:      -1,
		JetStream: true,
		StoreDir:  t.TempDir(),
		NoSigs:    true,
		NoLog:     true,
	}))(t)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	Equal(t, "NATS is ready", s.ReadyForConnections(time.Minute), true)
	return s.ClientURL()
}

type fixture struct {
	*testing.T
	bus.Bus
}

func onBoth(t *testing.T, ackDeadline time.Duration, test func(fixture)) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) string{"postgres": URL, "nats": natsURL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := Must(bus.Open(t.Context(), bus.Config{URL: url(t), AckDeadline: ackDeadline}))(t)
			t.Cleanup(func() { Check(t, b.Close()) })
			test(fixture{T: t, Bus: b})
		})
	}
}

func (f fixture) publish(payloads ...string) {
	var msgs []*message.Message
	for _, payload := range payloads {
		msgs = append(msgs, message.NewMessage("the same id", []byte(payload)))
	}
	if err := f.Publish(topic, msgs...); err != nil {
		f.Error(err)
	}
}

func (f fixture) subscribe(group string) <-chan *message.Message {
	return Must(f.Subscribe(f.Context(), group, topic))(f)
}

func (f fixture) next(in <-chan *message.Message) (*message.Message, []bus.Delivery) {
	f.Helper()
	select {
	case msg := <-in:
		return msg, Must(bus.Unbatch(msg))(f).Deliveries
	case <-time.After(time.Minute):
		f.Fatal("nothing was delivered")
		return nil, nil
	}
}

func (f fixture) take(in <-chan *message.Message, count int) (payloads []string) {
	f.Helper()
	for len(payloads) < count {
		msg, deliveries := f.next(in)
		for _, d := range deliveries {
			payloads = append(payloads, string(d.Payload))
		}
		msg.Ack()
	}
	return payloads
}

func (f fixture) awaitAcks(group string) {
	Eventually(f, "all is acked", func() bool { return Must(f.Progress(f.Context(), group, topic))(f).Backlog == 0 })
}

func TestEachGroupReadsEveryByteFromTheStartAndRepeatsAreKept(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		sent := []string{"a", "", "\x00\xff", "a"}
		f.publish(sent...)
		Equal(f, "first group", f.take(f.subscribe("one"), 4), sent)
		Equal(f, "second group", f.take(f.subscribe("two"), 4), sent)
	})
}

func TestMetadataTravelsAndAHugeMessageIsCut(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		msg := message.NewMessage("1", bytes.Repeat([]byte("x"), 3*limits.MessageBytes))
		msg.Metadata.Set("why", "two\r\nlines")
		Check(f, f.Publish(topic, msg))
		_, got := f.next(f.subscribe("g"))
		Equal(f, "metadata", got[0].Metadata, msg.Metadata)
		Equal(f, "size", got[0].Size, 3*limits.MessageBytes)
		Equal(f, "bytes kept", len(got[0].Payload), limits.MessageBytes)
	})
}

func TestABacklogComesInBoundedBatches(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		for range 40 {
			f.publish(string(make([]byte, 150<<10)))
		}
		in := f.subscribe("g")
		batches := 0
		for left := 40; left > 0; batches++ {
			msg, deliveries := f.next(in)
			Equal(f, "within the limit", len(msg.Payload) <= limits.BatchBytes+limits.MessageBytes, true)
			left -= len(deliveries)
			msg.Ack()
		}
		what := fmt.Sprint(batches, " batches are several, but fewer than the messages")
		Equal(f, what, batches > 1 && batches < 40, true)
	})
}

func TestANackOrAMissedDeadlineBringsTheMessageAgain(t *testing.T) {
	onBoth(t, 500*time.Millisecond, func(f fixture) {
		f.publish("a")
		in := f.subscribe("g")
		first, _ := f.next(in)
		first.Nack()
		f.next(in) // never answered
		Equal(f, "third delivery", f.take(in, 1), []string{"a"})
	})
}

func TestAGroupResumesAfterItsLastAckAndCanRewind(t *testing.T) {
	onBoth(t, 2*time.Second, func(f fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		in := Must(f.Subscribe(ctx, "g", topic))(f)
		f.publish("a")
		f.take(in, 1)
		f.awaitAcks("g")
		f.publish("b")
		f.next(in)
		cancel()
		for range in {
			f.Log("a delivery crossed the cancel")
		}
		p := Must(f.Progress(f.Context(), "g", topic))(f)
		Equal(f, "head, acked, backlog", []int64{p.Head, p.Acked, p.Backlog}, []int64{2, 1, 1})
		Equal(f, "the backlog has an age", p.Age > 0, true)

		in = f.subscribe("g")
		Equal(f, "resumed", f.take(in, 1), []string{"b"})
		f.awaitAcks("g")
		Check(f, f.Rewind(f.Context(), "g", topic))
		Equal(f, "rewound", f.take(in, 2), []string{"a", "b"})
	})
}

func TestReplicasShareWhatManyPublishAndGetEachMessageOnce(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		var mu sync.Mutex
		got := map[string]int{}
		for range 2 {
			in := f.subscribe("g")
			go func() {
				for msg := range in {
					batch, _ := bus.Unbatch(msg)
					mu.Lock()
					for _, d := range batch.Deliveries {
						got[string(d.Payload)]++
					}
					mu.Unlock()
					msg.Ack()
				}
			}()
		}
		var publishers sync.WaitGroup
		for p := range 8 {
			publishers.Go(func() {
				for i := range 100 {
					f.publish(fmt.Sprint(p, "-", i))
				}
			})
		}
		publishers.Wait()
		f.awaitAcks("g")
		mu.Lock()
		defer mu.Unlock()
		Equal(f, "distinct messages", len(got), 800)
		for payload, count := range got {
			Equal(f, "deliveries of "+payload, count, 1)
		}
	})
}

func TestManySmallMessagesComeInBatchesWithinTheLimit(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		f.publish(make([]string, 3500)...)
		in := f.subscribe("group")
		for read := 0; read < 3500; {
			msg, deliveries := f.next(in)
			what := fmt.Sprint("a batch of ", len(deliveries), " is within the limit")
			Equal(f, what, len(deliveries) <= limits.BatchMessages, true)
			read += len(deliveries)
			msg.Ack()
		}
	})
}

func TestATopicThatIsNotAllowedIsRefusedForGood(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		Equal(f, "refused", errors.Is(f.Publish("a b", message.NewMessage("1", nil)), bus.ErrRefused), true)
	})
}
