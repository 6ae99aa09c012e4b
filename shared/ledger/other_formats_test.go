package ledger_test

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

// These messages are plain Watermill: the id is the UUID, the type and the
// version are metadata, and the payload is an order's id behind a binary tag.

func fromMetadata(msg *message.Message) (ledger.Envelope, error) {
	version, err := strconv.Atoi(msg.Metadata.Get("version"))
	return ledger.Envelope{
		Source:  "/shop",
		ID:      msg.UUID,
		Type:    msg.Metadata.Get("type"),
		Version: version,
		Data:    msg.Payload,
	}, err
}

func readTagged(data []byte) (order, error) { return order{string(data[1:])}, nil }

func tagged(uuid, version, orderID string) *message.Message {
	msg := message.NewMessage(uuid, []byte("\xff"+orderID))
	msg.Metadata = message.Metadata{"type": placed, "version": version}
	return msg
}

func otherFormat(envelope func(*message.Message) (ledger.Envelope, error), contracts ...string) ledger.Config {
	config := ledger.Config{Envelope: envelope}
	for _, name := range contracts {
		c := contract(name, placed, ledger.Handle(ship))
		c.Readers = ledger.Readers[order]{1: readTagged, 2: readTagged}
		config.Contracts = append(config.Contracts, c)
	}
	return config
}

func TestMessagesThatAreNotCloudEventsGetTheSameDecisions(t *testing.T) {
	s := open(t, otherFormat(fromMetadata, "shipping@1"))
	redelivered := tagged("1", "1", "a")
	redelivered.Metadata.Set("x-delivery-count", "2")
	s.receive(tagged("1", "1", "a"), redelivered, tagged("2", "1", "a"), tagged("1", "2", "a"), tagged("1", "1", "b"))
	Equal(t, "a first, a repeat, another id, another version", s.decisions("a"),
		decisions{ledger.Recorded, ledger.Suppressed, ledger.Recorded, ledger.IdentityConflict})
	Equal(t, "the same id with other data", s.decisions("b"), decisions{ledger.IdentityConflict})
	Equal(t, "kept messages", Number(t, s.db, `SELECT count(*) FROM ledger_inbox`), 4)

	s = s.restart(otherFormat(fromMetadata, "shipping@2"))
	for _, dryRun := range []bool{true, false} {
		Equal(t, "a replay", Must(s.replay(ledger.Replay{Consumer: "shipping@2", All: true, DryRun: dryRun}))(t),
			counts{ledger.Recorded: 2, ledger.IdentityConflict: 2})
	}
}

func TestWhatTheEnvelopeFunctionRejectsIsReplayedOnceItIsFixed(t *testing.T) {
	s := open(t, otherFormat(fromMetadata, "shipping@1"))
	s.receive(tagged("1 &?\u00e9", "v1\xff", "a"), tagged("1 &?\u00e9", "v1\xff", "a"), tagged("2", "v1\xff", "a"))
	Equal(t, "items", len(s.parked()), 2)
	Contains(t, s.show(s.parked()[1]).Headers, "2?", "version=v1%FF")

	s = s.restart(otherFormat(func(msg *message.Message) (ledger.Envelope, error) {
		msg.Metadata.Set("version", strings.TrimSuffix(msg.Metadata.Get("version")[1:], "\xff"))
		return fromMetadata(msg)
	}, "shipping@1"))
	Equal(t, "the replay", Must(s.replay(ledger.Replay{Consumer: "shipping@1", Parked: true}))(t),
		counts{ledger.Recorded: 2})
	query := url.Values{"source": {"/shop"}, "id": {"2"}}
	byID := Must(web.All[ledger.Evidence](t.Context(), s.admin, "/admin/evidence", query))(t)
	Equal(t, "its story, under its id", []string{string(byID[0].Decision), string(byID[1].Decision), byID[1].Type},
		[]string{"envelope-rejected", "effect-recorded", placed})
	s.receive(tagged("1 &?\u00e9", "v1\xff", "a"))
	Equal(t, "shipments, parked", []int64{s.shipments(), int64(len(s.parked()))}, []int64{2, 0})
}

func TestAReplayKeepsAMessagesIDThoughTheFunctionHasChanged(t *testing.T) {
	s := open(t, otherFormat(fromMetadata, "shipping@1"))
	s.receive(tagged("1", "1", "a"))
	s = s.restart(otherFormat(func(msg *message.Message) (ledger.Envelope, error) {
		msg.UUID = "shop-" + msg.UUID
		return fromMetadata(msg)
	}, "shipping@1"))
	Equal(t, "the replay", Must(s.replay(ledger.Replay{Consumer: "shipping@1", All: true}))(t),
		counts{ledger.Suppressed: 1})
}

func TestAFixedTypeSettlesOnlyTheItemOfTheConsumerThatIsReplayed(t *testing.T) {
	s, misspelt := open(t, otherFormat(fromMetadata, "shipping@1", "billing@1")), tagged("1", "1", "a")
	misspelt.Metadata.Set("type", "OrderPlaced")
	s.receive(misspelt)
	s = s.restart(otherFormat(func(msg *message.Message) (ledger.Envelope, error) {
		msg.Metadata.Set("type", placed)
		return fromMetadata(msg)
	}, "shipping@1", "billing@1"))
	for i, consumer := range []string{"shipping@1", "billing@1"} {
		Equal(t, "parked", len(s.parked()), 2-i)
		Equal(t, consumer, Must(s.replay(ledger.Replay{Consumer: consumer, Parked: true}))(t), counts{ledger.Recorded: 1})
	}
}

func TestAnUnsoundEnvelopeIsParkedWithItsCause(t *testing.T) {
	s := open(t, otherFormat(func(msg *message.Message) (ledger.Envelope, error) {
		if msg.UUID == "panic" {
			panic("a bug\x00")
		}
		return fromMetadata(msg)
	}, "shipping@1"))
	heavy := tagged("heavy", "1", "a")
	heavy.Metadata.Set("x", strings.Repeat("x", limits.MetadataBytes))
	causes := map[*message.Message]string{
		tagged("", "1", "a"):         "id is missing",
		tagged("\x00", "1", "a"):     "control character",
		tagged("panic", "1", "a"):    "a bug",
		tagged("1", "-5", "a"):       "the version must be",
		tagged("2", "3", "a"):        "reads schema versions",
		message.NewMessage("3", nil): "invalid syntax",
		tagged("4", "1", strings.Repeat("a", limits.MessageBytes)): "the message has",
		heavy: fmt.Sprint("the limit is ", limits.MetadataBytes),
	}
	for msg, cause := range causes {
		s.receive(msg)
		Contains(t, s.parked()[len(s.parked())-1].Reason, cause)
	}
	before := s.parked()
	Must(s.replay(ledger.Replay{Consumer: "shipping@1", Parked: true}))(t)
	Equal(t, "the items after a replay", s.parked(), before)
	Equal(t, "items, shipments", []int64{int64(len(before)), s.shipments()}, []int64{int64(len(causes)), 0})
}
