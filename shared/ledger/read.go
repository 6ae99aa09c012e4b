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
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/text"
)

// arrival is one delivery of some bytes, from the bus or from a replay.
type arrival struct {
	events.Envelope
	rejected error // why the envelope is unsound

	topic   string
	payload []byte
	size    int64
	digest  digest
	about   string // the subject, in lower case
	inbox   int64

	operation *operation.Operation
	replayed  bool
	doubtful  bool // it may have been handled by a past that a restore erased
}

type digest [16]byte

// identity is what a receipt is keyed by.
type identity struct{ id, source string }

func (a *arrival) identity() identity { return identity{a.ID, a.Source} }

func arrive(topic string, payload []byte, size int64) *arrival {
	a := &arrival{topic: topic, payload: payload, size: size}
	if size > limits.MessageBytes {
		a.SchemaVersion = events.NoVersion
		a.rejected = fmt.Errorf("the message has %d bytes; the limit is %d", size, limits.MessageBytes)
	} else {
		a.Envelope, a.rejected = events.Parse(payload)
	}
	if a.ID == "" {
		a.Source = ""
	}
	a.about = strings.ToLower(a.Subject)
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint64([]byte(topic), uint64(size)))
	hash.Write(payload)
	a.digest = digest(hash.Sum(nil))
	return a
}

// verdict is one consumer's judgement of one arrival: a row of evidence.
type verdict struct {
	*arrival
	by *consumer

	data                         events.Data // nil unless the contract could read it
	kind                         DeliveryKind
	decision                     Decision
	reason                       string
	schemaVersion, resultVersion int
}

func (v *verdict) decide(decision Decision, reason string) *verdict {
	v.decision, v.reason = decision, reason
	return v
}

// examine makes the checks that need no database: envelope, contract, schema
// version, payload. A message that passes them has no decision yet.
func (c *consumer) examine(a *arrival) *verdict {
	v := &verdict{arrival: a, by: c, schemaVersion: a.SchemaVersion}
	switch {
	case a.rejected != nil:
		return v.decide(EnvelopeRejected, a.rejected.Error())
	case !slices.Contains(c.sources, a.Source):
		return v.decide(EnvelopeRejected, fmt.Sprintf("source %s is not one of %v", text.Quote(a.Source), c.sources))
	case a.Type != c.eventType:
		return v.decide(EnvelopeRejected, fmt.Sprintf("type %s is not %s", text.Quote(a.Type), c.eventType))
	case !slices.Contains(c.versions, a.SchemaVersion):
		return v.decide(UpdateRequired, fmt.Sprintf("%s reads schema versions %v, not %d", c.name, c.versions, a.SchemaVersion))
	}
	data, err := c.read(a.SchemaVersion, a.Data)
	if err == nil {
		err = text.Check("its subject", data.Subject(), limits.IDBytes)
	}
	if err != nil {
		return v.decide(PayloadRejected, fmt.Sprintf("the data does not fit version %d: %s", a.SchemaVersion, text.Short(err.Error(), 300)))
	}
	if a.Subject != "" && !strings.EqualFold(a.Subject, data.Subject()) {
		return v.decide(PayloadRejected, fmt.Sprintf("the subject is %s, but the data is about %s", text.Quote(a.Subject), text.Quote(data.Subject())))
	}
	v.data, a.about = data, strings.ToLower(data.Subject())
	return v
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
