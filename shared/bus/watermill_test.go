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

type (
	watermillTest = func(*testing.T, tests.TestContext, tests.PubSubConstructor)
	groupTest     = func(*testing.T, tests.TestContext, tests.ConsumerGroupPubSubConstructor)
)

// These are the tests of tests.TestPubSub for the features that we claim. They
// are listed, because that function reports each of the others as skipped.
func TestWatermillsOwnSuite(t *testing.T) {
	for name, newURL := range map[string]func(testing.TB) string{"postgres": URL, "nats": natsURL} {
		features := tests.Features{
			ConsumerGroups:                   true,
			Persistent:                       true,
			NewSubscriberReceivesOldMessages: true,
			GuaranteedOrder:                  name == "postgres",
			ForceShort:                       !*fullSize,
		}
		for testName, test := range suiteFor(features) {
			t.Run(name+"/"+testName, func(t *testing.T) {
				url := newURL(t)
				open := func(t *testing.T, group string) (message.Publisher, message.Subscriber) {
					return pubSub(t, url, group)
				}
				test(t, tests.TestContext{TestID: tests.NewTestID(), Features: features}, open)
			})
		}
	}
}

func suiteFor(features tests.Features) map[string]groupTest {
	suite := map[string]groupTest{
		"PublishSubscribe":                  inOneGroup(tests.TestPublishSubscribe),
		"ConcurrentSubscribe":               inOneGroup(tests.TestConcurrentSubscribe),
		"ConcurrentSubscribeMultipleTopics": inOneGroup(tests.TestConcurrentSubscribeMultipleTopics),
		"ResendOnError":                     inOneGroup(tests.TestResendOnError),
		"ContinueAfterSubscribeClose":       inOneGroup(tests.TestContinueAfterSubscribeClose),
		"ConcurrentClose":                   inOneGroup(tests.TestConcurrentClose),
		"ContinueAfterErrors":               inOneGroup(tests.TestContinueAfterErrors),
		"PublisherClose":                    inOneGroup(tests.TestPublisherClose),
		"Topic":                             inOneGroup(tests.TestTopic),
		"MessageCtx":                        inOneGroup(tests.TestMessageCtx),
		"SubscribeCtx":                      inOneGroup(tests.TestSubscribeCtx),
		"ConsumerGroups":                    tests.TestConsumerGroups,

		// What has been acked comes again only to a new group.
		"NewSubscriberReceivesOldMessages": inGroup(tests.TestNewSubscriberReceivesOldMessages, watermill.NewUUID),
	}
	if features.GuaranteedOrder {
		suite["PublishSubscribeInOrder"] = inOneGroup(tests.TestPublishSubscribeInOrder)
		suite["NoAck"] = inOneGroup(tests.TestNoAck)
	}
	return suite
}

func inOneGroup(test watermillTest) groupTest {
	return inGroup(test, func() string { return "g" })
}

// inGroup asks group for the name of each subscriber's group.
func inGroup(test watermillTest, group func() string) groupTest {
	return func(t *testing.T, c tests.TestContext, open tests.ConsumerGroupPubSubConstructor) {
		test(t, c, func(t *testing.T) (message.Publisher, message.Subscriber) { return open(t, group()) })
	}
}

// The suite closes a publisher and goes on with its subscriber, so each has a bus of its own.
func pubSub(t *testing.T, url, group string) (message.Publisher, message.Subscriber) {
	config := bus.Config{URL: url, AckDeadline: 5 * time.Second}
	publisher := Must(bus.Open(t.Context(), config))(t)
	reader := Must(bus.Open(t.Context(), config))(t)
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
			message.NewMessage("a \"odd\"\r\n\x00 one\"}", []byte("\x00\xff")),
			message.NewMessage("with metadata", []byte("m")),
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
		f.awaitAcks("g")
	})
}
