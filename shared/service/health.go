package service

import (
	"context"
	"net/http"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// health is the answer of /healthz and /readyz.
type health struct {
	Status string `json:"status"`
	Bus    string `json:"bus,omitzero"`
}

func alive(context.Context) (health, error) { return health{Status: "alive"}, nil }

func (s *Service) ready(ctx context.Context) (health, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*limits.Poll)
	defer cancel()
	if pgtx.Writable(ctx, s.probes) != nil {
		return health{}, problem.New(http.StatusServiceUnavailable, "the database does not answer, or takes no writes")
	}
	if err := s.checkOpen(ctx, s.probes); err != nil {
		return health{}, err
	}
	if err := s.checkBusSettings(ctx); err != nil {
		return health{}, problem.New(http.StatusServiceUnavailable, err.Error())
	}
	if s.Bus.Ping(ctx) == nil {
		return health{Status: "ready", Bus: "reachable"}, nil
	}
	if s.Ledger != nil {
		return health{}, problem.New(http.StatusServiceUnavailable, "the bus does not answer")
	}
	// A service that only publishes can do without the bus: its messages wait in the outbox.
	return health{Status: "ready", Bus: "unreachable"}, nil
}

func (s *Service) checkBusSettings(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, limits.Poll) // it leaves time for the ping
	defer cancel()
	return s.Bus.CheckSettings(ctx, s.Name, s.readTopics(), s.definition.publishedTopics())
}
