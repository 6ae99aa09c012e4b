package ledger

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/strictjson"
)

// Contract says which messages one consumer accepts and what it does with them.
// Changing either makes a new contract, with the next number after the @.
type Contract[T events.Data] struct {
	Name          string     // such as members@2
	Owner         string     // who decides about its parked messages
	Sources       []string   // the senders that it trusts, such as /registration
	Type          string     // such as user.registered
	Readers       Readers[T] // from a message's data to a T
	ResultVersion int        // of what the effect writes, from 1; the evidence names it
	Effect        Effect[T]  // from Handle, Project or External

	// Retries are the pauses between the attempts at a message whose handler fails. After the
	// last attempt it is parked. If nil, they double from 100 ms to 5 minutes, for about an hour.
	// An empty list allows one attempt.
	Retries []time.Duration

	// Leaves names, by schema version, another contract of this type that reads
	// it. While that one runs, this one passes over the version and does not park it.
	Leaves map[int]string

	// Concurrent says that the order of messages matters only within one subject.
	// If all of a type's contracts in the Config say so, a large batch of messages
	// with a subject attribute runs as several transactions at once, and so does the
	// handler. The inbox, and so a replay, then keeps the order only within a subject.
	Concurrent bool

	// Unguarded turns receipts off, so that every delivery reaches the handler.
	// It exists to show what a handler does on its own.
	Unguarded bool
}

// Readers holds a reader of the data for each accepted schema version. Any
// other version is parked, however similar its fields look. Readers run
// concurrently.
type Readers[T events.Data] map[int]func(data []byte) (T, error)

// ReadJSON is a reader for data that is a T, as a JSON object. It takes names in
// any letter case, ignores unknown ones, and refuses data without a subject.
// To check other values, write a reader of your own.
func ReadJSON[T events.Data](data []byte) (T, error) {
	value, err := strictjson.Object[T](data, json.MatchCaseInsensitiveNames(true))
	if err != nil {
		return value, err
	}
	if value.Subject() == "" {
		return value, errors.New("its subject is missing")
	}
	return value, nil
}

// Consumer is a Contract of any message type, or a Forgetting, as the ledger runs it.
type Consumer interface{ consumer() *consumer }
