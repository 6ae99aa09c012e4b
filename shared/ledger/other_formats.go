package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// A CloudEvent says in its payload what it is. Another message may say so in its
// headers: its UUID and metadata. So with Config.Envelope the ledger keeps those too.

// Envelope is what the ledger must know of a message that is no CloudEvent.
type Envelope struct {
	Source  string    // who sent it, such as /shop
	ID      string    // the same in every delivery of this message, and in no other from that source
	Type    string    // chooses the contracts
	Version int       // chooses the reader
	Data    []byte    // what the reader gets, in any encoding
	Time    time.Time // optional
}

// droppedKey stands in for metadata that was over the limit, so that a replay rejects the message too.
const droppedKey = "_ledger_dropped_bytes"

func dropLargeHeaders(in *Incoming) {
	size := len(encodeHeaders(in))
	if size > limits.MetadataBytes {
		in.UUID = in.UUID[:min(len(in.UUID), limits.IDBytes)]
		in.Metadata = message.Metadata{droppedKey: fmt.Sprint(size)}
	}
}

// readOtherFormat asks Config.Envelope what a message is. Beside an error it
// returns what was sound, so that a rejected message can be found by its id.
func (l *Ledger) readOtherFormat(in *Incoming) (e events.Envelope, err error) {
	e.SchemaVersion = events.NoVersion
	if size, dropped := in.Metadata[droppedKey]; dropped {
		return e, fmt.Errorf("the UUID and metadata take %s bytes; the limit is %d",
			text.Short(size, 20), limits.MetadataBytes)
	}
	named, err := l.callEnvelope(in)
	if err != nil {
		return e, errors.New(text.Short(err.Error(), 300))
	}
	name := func(field, value string, into *string) error {
		if value == "" {
			return errors.New(field + " is missing")
		}
		if err := text.Check(field, value, limits.IDBytes); err != nil {
			return err
		}
		*into = value
		return nil
	}
	err = cmp.Or(name("id", named.ID, &e.ID), name("source", named.Source, &e.Source), name("type", named.Type, &e.Type))
	if named.Version < 0 || named.Version > math.MaxInt32 {
		return e, fmt.Errorf("the version must be from 0 to %d, found %d", math.MaxInt32, named.Version)
	}
	e.SchemaVersion = named.Version
	e.Data = named.Data
	e.Time = named.Time.UTC()
	return e, err
}

func (l *Ledger) callEnvelope(in *Incoming) (_ Envelope, err error) {
	defer recoverPanic(&err)
	msg := message.NewMessage(in.UUID, in.Payload)
	maps.Copy(msg.Metadata, in.Metadata)
	return l.config.Envelope(msg)
}

// distinguishing tells apart the messages that have the same payload. It leaves
// out metadata that the envelope does not use, which a redelivery may change.
// Of a rejected message, nobody knows which that is.
func distinguishing(d *delivery) []byte {
	if d.rejected != nil {
		return []byte(encodeHeaders(d.Incoming))
	}
	return fmt.Appendf(nil, "%q %q %q %d %x", d.ID, d.Source, d.Type, d.SchemaVersion, sha256.Sum256(d.Data))
}

func encodeHeaders(in *Incoming) string {
	metadata := url.Values{}
	for key, value := range in.Metadata {
		metadata.Set(key, value)
	}
	return url.QueryEscape(in.UUID) + "?" + metadata.Encode()
}

// restore puts a kept message together again.
func restore(payload []byte, size int64, headers string) *Incoming {
	in := &Incoming{Payload: payload, Size: size}
	if uuid, query, kept := strings.Cut(headers, "?"); kept {
		in.UUID, _ = url.QueryUnescape(uuid) // encodeHeaders wrote both
		values, _ := url.ParseQuery(query)
		in.Metadata = message.Metadata{}
		for key := range values {
			in.Metadata[key] = values.Get(key)
		}
	}
	return in
}

// storeHeaders keeps the headers of messages that the inbox is about to store.
func storeHeaders(ctx context.Context, tx *sql.Tx, fresh []*delivery) error {
	return postgres.Exec(ctx, tx, `
		INSERT INTO ledger_headers
		SELECT `+nthDigest+`, headers FROM unnest($2::text[]) WITH ORDINALITY AS h (headers, n)
		ORDER BY 1 ON CONFLICT DO NOTHING`,
		digests(fresh), postgres.Array(fresh, func(d *delivery) string { return encodeHeaders(d.Incoming) }))
}

// headersColumn is SQL for the headers of the row i of ledger_inbox.
const headersColumn = `coalesce((SELECT headers FROM ledger_headers h WHERE h.digest = i.digest), '')`
