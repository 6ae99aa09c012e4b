package service

import (
	"context"
	"database/sql"
	"log/slog"
	"slices"
	"sync/atomic"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/limits"
)

// Start is a service that is about to begin, as Definition.Prepare sees it.
type Start struct {
	DB  *sql.DB
	Bus bus.Bus
	Log *slog.Logger

	// Enabled names the contracts that will run. If it is empty, all will. Prepare may change it.
	Enabled []string

	holds map[string]hold
}

func (s *Service) prepare(ctx context.Context) (*Start, error) {
	start := &Start{
		DB:      s.DB,
		Bus:     s.Bus,
		Log:     s.Log,
		Enabled: slices.Clone(s.definition.Enabled),
		holds:   map[string]hold{},
	}
	if s.definition.Prepare == nil {
		return start, nil
	}
	return start, s.definition.Prepare(ctx, start)
}

// Hold leaves a topic's messages on the bus until released has returned true.
// until ends the sentence "they wait until …", for the status command.
func (s *Start) Hold(topic, until string, released func(context.Context) (bool, error)) {
	s.holds[topic] = hold{until: until, released: released, over: new(atomic.Bool)}
}

// hold is why a topic is not read yet.
type hold struct {
	until    string
	released func(context.Context) (bool, error)
	over     *atomic.Bool
}

// awaitEndOfHold returns once nothing holds a topic back, or ctx has ended.
func (s *Service) awaitEndOfHold(ctx context.Context, topic string) {
	h, held := s.holds[topic]
	if !held {
		return
	}
	defer h.over.Store(true)
	for ctx.Err() == nil {
		if released, _ := h.released(ctx); released { // an outage is logged by others
			return
		}
		wait.Pause(ctx, limits.Poll/4, nil)
	}
}

func (s *Service) isHeld(topic string) bool {
	h, held := s.holds[topic]
	return held && !h.over.Load()
}

// holdWarning is empty unless a topic is being held back.
func (s *Service) holdWarning(topic string) string {
	if !s.isHeld(topic) {
		return ""
	}
	return "messages of " + topic + " wait on the bus until " + s.holds[topic].until
}
