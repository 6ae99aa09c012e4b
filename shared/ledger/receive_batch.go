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

	// Before and After, unless nil, run first and last in the batch's transaction, and again if a second
	// one has to queue the batch. Before may set Operation and InDoubt. If Concurrent contracts
	// split the batch, each runs once, in a transaction of its own.
	Before, After func(context.Context, *sql.Tx) error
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

// ReceiveBatch is Receive for many messages: nil means that all may be acked. After an error
// some may have committed, and are repeats when they come again. When ctx ends, a transaction
// still finishes. What fails is always queued, so [Ledger.Run] must be running, or about to.
func (l *Ledger) ReceiveBatch(ctx context.Context, in Batch) error {
	b := l.fromBroker(in.Type, make([]*delivery, len(in.Messages)))
	b.before = in.Before
	b.after = in.After
	if len(b.consumers) == 0 {
		return fmt.Errorf("no enabled contract reads %s", text.Quote(in.Type))
	}
	if len(in.Messages) == 0 {
		return nil
	}
	inParallel(len(in.Messages), func(i int) { b.deliveries[i] = l.address(l.parse(&in.Messages[i]), in.Type) })

	err := b.processInShards(context.WithoutCancel(ctx))
	if err != nil {
		b.noteTrouble(err)
	}
	return err
}

// process tries a batch once, and queues it if that fails.
func (b batch) process(ctx context.Context) error {
	if _, err := b.tryOnce(ctx); err != nil {
		return b.queueFailed(ctx, err)
	}
	return nil
}
