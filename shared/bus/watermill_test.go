package bus_test

import (
	"bytes"
	"errors"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/tests"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
)

var fullSize = flag.Bool("full", false, "run Watermill's suite at its full size")

type watermillTest = func(*testing.T, tests.TestContext, tests.PubSubConstructor)

// These are the tests of tests.TestPubSub for the features that we claim. They
// are listed, because that function reports each of the others as skipped.
func TestWatermillsOwnSuite(t *testing.T) {
	for name, newURL := range map[string]func(testing.TB) string{"postgres": URL, "nats": natsURL} {
		features := tests.Features{ConsumerGroups: true, Persistent: true, NewSubscriberReceivesOldMessages: true, ForceShort: !*fullSize}
		suite := map[string]watermillTest{
			"PublishSubscribe": tests.TestPublishSubscribe, "ConcurrentSubscribe": tests.TestConcurrentSubscribe,
			"ConcurrentSubscribeMultipleTopics": tests.TestConcurrentSubscribeMultipleTopics, "ResendOnError": tests.TestResendOnError,
			"ContinueAfterSubscribeClose": tests.TestContinueAfterSubscribeClose, "ConcurrentClose": tests.TestConcurrentClose,
			"ContinueAfterErrors": tests.TestContinueAfterErrors, "PublisherClose": tests.TestPublisherClose, "Topic": tests.TestTopic,
			"MessageCtx": tests.TestMessageCtx, "SubscribeCtx": tests.TestSubscribeCtx,
		}
		if name == "postgres" {
			features.GuaranteedOrder = true
			suite["PublishSubscribeInOrder"], suite["NoAck"] = tests.TestPublishSubscribeInOrder, tests.TestNoAck
		}
		run := func(test string, do func(*testing.T, tests.TestContext, tests.ConsumerGroupPubSubConstructor)) {
			t.Run(name+"/"+test, func(t *testing.T) {
				url := newURL(t)
				do(t, tests.TestContext{TestID: tests.NewTestID(), Features: features}, func(t *testing.T, group string) (message.Publisher, message.Subscriber) {
					return pubSub(t, url, group)
				})
			})
		}
		inGroup := func(test watermillTest, group func() string) func(*testing.T, tests.TestContext, tests.ConsumerGroupPubSubConstructor) {
			return func(t *testing.T, c tests.TestContext, open tests.ConsumerGroupPubSubConstructor) {
				test(t, c, func(t *testing.T) (message.Publisher, message.Subscriber) { return open(t, group()) })
			}
		}
		for test, do := range suite {
			run(test, inGroup(do, func() string { return "g" }))
		}
		// What has been acked comes again only to a new group.
		run("NewSubscriberReceivesOldMessages", inGroup(tests.TestNewSubscriberReceivesOldMessages, watermill.NewUUID))
		run("ConsumerGroups", tests.TestConsumerGroups)
	}
}

// The suite closes a publisher and goes on with its subscriber, so each has a bus of its own.
func pubSub(t *testing.T, url, group string) (message.Publisher, message.Subscriber) {
	config := bus.Config{URL: url, AckDeadline: 5 * time.Second}
	publisher, reader := Must(bus.Open(t.Context(), config))(t), Must(bus.Open(t.Context(), config))(t)
	subscriber := bus.MessageSubscriber(reader, group)
	t.Cleanup(func() { Check(t, errors.Join(subscriber.Close(), reader.Close(), publisher.Close())) })
	return publisher, subscriber
}

func (f fixture) messages(group string) <-chan *message.Message {
	subscriber := bus.MessageSubscriber(f.Bus, group)
	f.Cleanup(func() { Check(f, subscriber.Close()) })
	return Must(subscriber.Subscribe(f.Context(), topic))(f)
}

func TestAMessageArrivesWholeWithItsUUIDAndMetadata(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		sent := []*message.Message{
			message.NewMessage("plain", bytes.Repeat([]byte("x"), 3*limits.MessageBytes)),
			message.NewMessage("a \"odd\"\r\n\x00 one\"}", []byte("\x00\xff")), message.NewMessage("with metadata", []byte("m")),
		}
		sent[2].Metadata = message.Metadata{"A": "two\r\nlines", "z": ""}
		Check(f, f.Publish(topic, sent...))
		in := f.messages("singly")
		for _, want := range sent {
			got := <-in
			Equal(f, want.UUID+" is as it was sent", got.Equals(want), true)
			got.Ack()
		}
		_, batch := f.next(f.subscribe("in-batches"))
		Equal(f, "its UUID in a batch", batch[0].UUID, "plain")
	})
}

func TestAMessageWithNoUUIDIsNamedByItsPlaceAndComesAgainAfterTheDeadline(t *testing.T) {
	onBoth(t, 300*time.Millisecond, func(f fixture) {
		Check(f, f.Publish(topic, message.NewMessage("", []byte("a"))))
		in := f.messages("g")
		Equal(f, "two deliveries", []string{(<-in).UUID, (<-in).UUID}, []string{topic + "-1", topic + "-1"})
	})
}

// A closing subscriber may have fetched the next message already. JetStream
// delivers that one again behind later ones, so the order is left open.
func TestAnAckJustBeforeCloseCounts(t *testing.T) {
	onBoth(t, 0, func(f fixture) {
		sent := []string{"a", "b", "c", "d", "e"}
		f.publish(sent...)
		var acked []string
		for range sent {
			subscriber := bus.MessageSubscriber(f.Bus, "g")
			msg := <-Must(subscriber.Subscribe(f.Context(), topic))(f)
			msg.Ack()
			Check(f, subscriber.Close())
			acked = append(acked, string(msg.Payload))
		}
		Equal(f, "the messages", slices.Sorted(slices.Values(acked)), sent)
		Eventually(f, "the bus has every ack", func() bool { return Must(f.Progress(f.Context(), "g", topic))(f).Backlog == 0 })
	})
}
