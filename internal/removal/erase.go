package removal

import (
	"context"
	"errors"
	"slices"
)

// Erasure is the removal of one subject's messages from a topic.
type Erasure struct {
	Topic
	Subject string                    // in lower case
	IsAbout func(payload []byte) bool // is asked about each message that mentions the subject

	found    []int64
	searched int64 // up to this position
}

// AwaitRead finds the messages, and waits a bounded time until every group has read them. It changes nothing.
func (e *Erasure) AwaitRead(ctx context.Context) (found int64, err error) {
	e.searched, err = e.Bus.Find(ctx, e.Name, e.searched, e.Subject, func(position int64, payload []byte) {
		if e.IsAbout(payload) {
			e.found = append(e.found, position)
		}
	})
	if errors.Is(err, errors.ErrUnsupported) { // a user's own bus is out of reach
		return 0, nil
	}
	if err == nil && len(e.found) > 0 {
		err = Await(ctx, func() (string, error) {
			_, why, err := e.readUntil(ctx, slices.Max(e.found))
			if why != "" {
				why = "a message about this user is on the bus, and " + e.Name + " is " + why
			}
			return why, err
		})
	}
	return int64(len(e.found)), e.explain(ctx, "search", err)
}

// Erase removes the messages, with any that have come since AwaitRead.
func (e *Erasure) Erase(ctx context.Context) (erased int64, err error) {
	if erased, err = e.AwaitRead(ctx); err != nil || erased == 0 {
		return 0, err
	}
	return erased, e.explain(ctx, "erase from", e.Bus.Erase(ctx, e.Name, e.found))
}
