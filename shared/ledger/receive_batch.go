package ledger

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/text"
)

// This file is for a broker that hands over many messages at once, as
// shared/bus does. A Watermill router needs only Receive.

// Batch is several messages that are meant for the contracts of one type.
type Batch struct {
	Type     string
	Messages []Incoming

	// Before and After, unless nil, run first and last in each transaction,
	// which holds Messages[from:to]. Before may set Operation and InDoubt. If
	// Concurrent contracts split the batch, each runs once, in a transaction of its own.
	Before, After func(ctx context.Context, tx *sql.Tx, from, to int) error

	// Failed, unless nil, gets the messages that a handler keeps failing on.
	// Those that it holds already are parked with no new try. Pass it again if
	// the ack came too late, or a slow failure would make every ack too late.
	Failed Failures

	// MayQueue promises that Ledger.Run is running, or is about to. What a slow
	// handler or a lock holds up is then queued, so that the ack is not late.
	MayQueue bool
}

// Incoming is a message as the broker delivered it.
type Incoming struct {
	UUID     string
	Metadata message.Metadata
	Payload  []byte
	Size     int64 // of the whole payload, if the broker cut it short

	Operation *operation.Operation // what an operator did to cause this delivery, or nil
	InDoubt   bool                 // its external calls may have been made before the database was restored
}

// ReceiveBatch is Receive for many messages, in as few transactions as it can: nil
// means that all may be acked. After an error some may have committed, and
// are repeats when they come again. When ctx ends, a transaction still finishes.
func (l *Ledger) ReceiveBatch(ctx context.Context, in Batch) error {
	b := batch{
		ledger:     l,
		deliveries: make([]*delivery, len(in.Messages)),
		consumers:  l.consumersOf(in.Type),
		before:     in.Before,
		after:      in.After,
		failed:     in.Failed,
		fromBroker: true,
		mayQueue:   in.MayQueue,
	}
	if len(b.consumers) == 0 {
		return fmt.Errorf("no enabled contract reads %s", text.Quote(in.Type))
	}
	inParallel(len(in.Messages), func(i int) { b.deliveries[i] = l.address(l.parse(&in.Messages[i]), in.Type) })

	shards := b.shards()
	if shards == nil {
		_, err := b.process(ctx)
		return err
	}
	err := b.processShards(ctx, shards)
	if err != nil {
		b.noteTrouble(err)
	}
	return err
}
