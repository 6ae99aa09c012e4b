package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
)

// delivery is a message whose envelope has been read. It comes from the broker or from a replay.
type delivery struct {
	*Incoming
	events.Envelope
	rejected error // why the envelope is unsound

	topic    string // the type of the contracts that it is meant for
	about    string // the subject, as events.CanonicalSubject spells it
	replayed bool

	forgotten bool // its subject has a tombstone

	// Its row in the queue, if it comes from there.
	queued      int64
	queuedTries int

	records map[*consumer]*record // of the consumers that have tried it in vain

	// Its row in the inbox.
	inbox    int64
	digest   digest
	outdated bool // the row lacks an id, source or type that a replay has now read
}

type digest [16]byte

// identity is what a receipt is keyed by.
type identity struct{ id, source string }

func (d *delivery) identity() identity { return identity{d.ID, d.Source} }

// operationID is that of the operation that caused the delivery, or empty.
func (d *delivery) operationID() string {
	if d.Operation == nil {
		return ""
	}
	return d.Operation.ID
}

// parse reads a message's envelope. Of a message over the limit, only the start is kept.
func (l *Ledger) parse(in *Incoming) delivery {
	in.Size = max(in.Size, int64(len(in.Payload)))
	in.Payload = in.Payload[:min(len(in.Payload), limits.MessageBytes)]
	d := delivery{Incoming: in, Envelope: events.Envelope{SchemaVersion: events.NoVersion}}
	if l.config.Envelope != nil {
		dropLargeHeaders(in)
	}
	switch {
	case d.Size > limits.MessageBytes:
		d.rejected = fmt.Errorf("the message has %d bytes; the limit is %d", d.Size, limits.MessageBytes)
	case l.config.Envelope != nil:
		d.Envelope, d.rejected = l.readOtherFormat(in)
	default:
		d.Envelope, d.rejected = events.Parse(d.Payload)
	}
	if d.ID == "" {
		d.Source = ""
	}
	d.about = events.CanonicalSubject(d.Subject)
	return d
}

// address is a copy of a delivery, for the contracts of one type.
func (l *Ledger) address(d delivery, topic string) *delivery {
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint64([]byte(topic), uint64(d.Size)))
	hash.Write(d.Payload)
	if l.config.Envelope != nil {
		hash.Write(distinguishing(&d))
	}
	d.topic = topic
	d.digest = digest(hash.Sum(nil))
	return &d
}

// outcome is one consumer's decision about one delivery: a row of evidence.
type outcome struct {
	*delivery
	consumer *consumer

	data                         events.Data // nil unless the contract could read it
	kind                         DeliveryKind
	decision                     Decision
	reason                       string
	schemaVersion, resultVersion int
}

func (o *outcome) set(decision Decision, reason string) *outcome {
	o.decision = decision
	o.reason = reason
	return o
}

// check makes the checks that need no database: envelope, contract, schema
// version, payload. A message that passes them has no decision yet.
func (c *consumer) check(d *delivery) *outcome {
	o := &outcome{delivery: d, consumer: c, schemaVersion: d.SchemaVersion}
	switch {
	case d.Type != c.eventType && d.Type != "": // first, since another kind of message need not have our attributes
		return o.set(EnvelopeRejected, fmt.Sprintf("type %s is not %s", text.Quote(d.Type), c.eventType))
	case d.rejected != nil:
		return o.set(EnvelopeRejected, d.rejected.Error())
	case !slices.Contains(c.sources, d.Source):
		return o.set(EnvelopeRejected, fmt.Sprintf("source %s is not one of %v", text.Quote(d.Source), c.sources))
	case !slices.Contains(c.versions, d.SchemaVersion):
		return o.set(UpdateRequired, fmt.Sprintf("%s reads schema versions %v, not %d",
			c.name, c.versions, d.SchemaVersion))
	}
	data, err := c.readChecked(d)
	if err != nil {
		return o.set(PayloadRejected, fmt.Sprintf("the data does not fit version %d: %s",
			d.SchemaVersion, text.Short(err.Error(), 300)))
	}
	if d.Subject != "" && !strings.EqualFold(d.Subject, data.Subject()) {
		return o.set(PayloadRejected, fmt.Sprintf("the subject is %s, but the data is about %s",
			text.Quote(d.Subject), text.Quote(data.Subject())))
	}
	o.data = data
	d.about = events.CanonicalSubject(data.Subject())
	return o
}

func (c *consumer) readChecked(d *delivery) (events.Data, error) {
	data, err := c.read(d.SchemaVersion, d.Data)
	if err != nil {
		return nil, err
	}
	return data, text.Check("its subject", data.Subject(), limits.IDBytes)
}

// inParallel reads a large batch on several cores, since the database waits for it.
func inParallel(count int, read func(i int)) {
	const share = 125
	var readers sync.WaitGroup
	for from := share; from < count; from += share {
		readers.Go(func() {
			for i := from; i < min(from+share, count); i++ {
				read(i)
			}
		})
	}
	for i := range min(share, count) {
		read(i)
	}
	readers.Wait()
}
