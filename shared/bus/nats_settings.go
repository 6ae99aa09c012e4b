package bus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A stream or a consumer that exists keeps its settings. These rules name those under which a message could be lost.

func wrongStream(stream, problem string) error {
	return fmt.Errorf("%w: the stream %s %s", ErrSetting, stream, problem)
}

func wrongConsumer(stream, group, problem string) error {
	return fmt.Errorf("%w: the consumer %s of the stream %s %s", ErrSetting, group, stream, problem)
}

// checkForPublishing fails unless a stream would keep a topic's messages, and say so.
func checkForPublishing(topic string, stream *jetstream.StreamInfo) error {
	c := stream.Config
	switch {
	case c.Sealed:
		return wrongStream(c.Name, "is sealed, and takes no message; replace it with one that is not")
	case c.Mirror != nil:
		return wrongStream(c.Name, "is a mirror, and takes no message; remove mirror, and set subjects to "+topic)
	case !matchesAny(c.Subjects, topic):
		return lacksSubject(c.Name, topic)
	case c.NoAck:
		return wrongStream(c.Name, "has no_ack, and never says that a message is stored; set no_ack to false")
	case c.AllowMsgCounter:
		return wrongStream(c.Name, "has allow_msg_counter, and takes only numbers; replace it with one that has not")
	case c.Retention == jetstream.InterestPolicy && stream.State.Consumers == 0:
		return wrongStream(c.Name, "has retention interest and no consumer, and would drop each message; "+
			"start its readers, or set retention to limits")
	}
	return nil
}

// checkForReading fails unless a stream gets a topic's messages, and adds none of its own.
func checkForReading(topic string, c jetstream.StreamConfig) error {
	switch {
	case !isCopy(c) && !matchesAny(c.Subjects, topic):
		return lacksSubject(c.Name, topic)
	case c.SubjectDeleteMarkerTTL > 0:
		return wrongStream(c.Name, "has subject_delete_marker_ttl, and adds messages that nobody sent; set it to 0")
	case c.ConsumerLimits.InactiveThreshold > 0:
		return wrongStream(c.Name, "has consumer_limits.inactive_threshold, and forgets a reader that is away; "+
			"set it to 0")
	}
	return nil
}

func lacksSubject(stream, topic string) error {
	return wrongStream(stream, "does not get the messages of its topic; add "+topic+" to its subjects")
}

// startAfresh is the way to change what JetStream lets nobody update.
const startAfresh = "delete the consumer, and one that fits is made, which reads from the start"

// checkConsumer fails unless a consumer delivers each message with a subject, whole, until that message is acked.
func checkConsumer(subject string, consumer *jetstream.ConsumerInfo) error {
	c := consumer.Config
	wrong := func(problem string) error { return wrongConsumer(consumer.Stream, consumer.Name, problem) }
	filters := c.FilterSubjects
	if c.FilterSubject != "" {
		filters = []string{c.FilterSubject}
	}

	switch {
	case c.AckPolicy != jetstream.AckExplicitPolicy:
		return wrong("would count a message as read before it is; its ack_policy must be explicit: " + startAfresh)
	case c.DeliverPolicy != jetstream.DeliverAllPolicy && c.OptStartSeq != 1:
		return wrong("passes over older messages; its deliver_policy must be all: " + startAfresh)
	case c.ReplayPolicy != jetstream.ReplayInstantPolicy:
		return wrong("would never catch up with a backlog; its replay_policy must be instant: " + startAfresh)
	case len(filters) > 0 && !matchesAny(filters, subject):
		return wrong("passes over its topic; its filter_subject must be empty: " + startAfresh)
	case c.MaxDeliver > 0:
		return wrong(fmt.Sprintf("has max_deliver %d, and would drop a message during an outage; set max_deliver to -1",
			c.MaxDeliver))
	case c.HeadersOnly:
		return wrong("has headers_only, and delivers no payload; set headers_only to false")
	case c.InactiveThreshold > 0:
		return wrong("has an inactive_threshold, after which nothing keeps its unread messages; set it to 0")
	case consumer.Paused:
		return wrong("is paused; resume it, which clears pause_until")
	}
	return nil
}

func isCopy(c jetstream.StreamConfig) bool { return c.Mirror != nil || len(c.Sources) > 0 }

// storedSubject selects a topic's messages in its stream, which may have given them another subject.
func storedSubject(topic string, c jetstream.StreamConfig) string {
	if c.SubjectTransform != nil || isCopy(c) {
		return ">"
	}
	return topic
}

func matchesAny(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, subject) })
}

// matches knows the wildcards of NATS: * is one token, and > is all the rest.
func matches(pattern, subject string) bool {
	wanted := strings.Split(pattern, ".")
	tokens := strings.Split(subject, ".")
	for i, token := range tokens {
		switch {
		case i == len(wanted):
			return false
		case wanted[i] == ">":
			return true
		case wanted[i] != "*" && wanted[i] != token:
			return false
		}
	}
	return len(wanted) == len(tokens)
}
