package service

import (
	"context"
	"slices"

	"example.com/bonuslab/shared/retention"
)

// erasure is the removal of one user's messages from a topic.
type erasure struct {
	busTopic
	user    string
	isAbout func(payload []byte) bool // is asked about each message that mentions the user

	found    []int64
	searched int64 // up to this position
}

// awaitRead finds the messages, and waits a bounded time until every group has read them. It changes nothing.
func (e *erasure) awaitRead(ctx context.Context) error {
	searched, err := e.bus.Find(ctx, e.name, e.searched, e.user, func(position int64, payload []byte) {
		if e.isAbout(payload) {
			e.found = append(e.found, position)
		}
	})
	if err != nil {
		return e.explain(ctx, "search", err)
	}
	e.searched = searched
	if len(e.found) == 0 {
		return nil
	}
	err = retention.Await(ctx, func() (string, error) {
		_, why, err := e.readUntil(ctx, slices.Max(e.found))
		if err != nil || why == "" {
			return "", err
		}
		return "a message about this user is on the bus, and " + e.name + " is " + why, nil
	})
	return e.explain(ctx, "search", err)
}

// erase removes the messages, with any that have come since awaitRead, and says how many.
func (e *erasure) erase(ctx context.Context) (int64, error) {
	if err := e.awaitRead(ctx); err != nil {
		return 0, err
	}
	if len(e.found) == 0 {
		return 0, nil
	}
	if err := e.bus.Erase(ctx, e.name, e.found); err != nil {
		return 0, e.explain(ctx, "erase from", err)
	}
	return int64(len(e.found)), nil
}
