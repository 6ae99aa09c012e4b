package ledger

import (
	"context"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
)

// hold is why a topic is not read yet.
type hold struct {
	until    string
	released func(context.Context) (bool, error)
}

// Hold leaves a topic's messages on the bus until released has returned true.
// until ends the sentence "they wait until …", for status. Call it straight after Attach.
func (l *Ledger) Hold(topic, until string, released func(context.Context) (bool, error)) {
	l.holds.Store(topic, hold{until, released})
}

func (l *Ledger) awaitRelease(ctx context.Context, topic string) {
	defer l.holds.Delete(topic)
	for h, held := l.holdOn(topic); held && ctx.Err() == nil; bus.Pause(ctx, limits.Poll/4, nil) {
		if released, _ := h.released(ctx); released { // an outage is logged by others
			return
		}
	}
}

func (l *Ledger) holdOn(topic string) (hold, bool) {
	stored, _ := l.holds.Load(topic)
	h, held := stored.(hold)
	return h, held
}
