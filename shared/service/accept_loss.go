package service

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// recoverRequest asks a service to go on without what it cannot get back.
type recoverRequest struct {
	AcceptLoss        bool `json:"accept_loss" required:"" help:"Give up what the status command reports as lost."`
	operation.Request `embed:""`
}

type recoverCommand struct {
	Request    recoverRequest `embed:""`
	cli.Remote `embed:""`
}

func (c recoverCommand) Run(ctx context.Context) error {
	op, err := web.Post[operation.Operation](ctx, c.Client(), "/admin/recover", c.Request)
	if err != nil {
		return err
	}
	return cli.Print(c.Output, op, func() {
		fmt.Printf("Given up: %s.\nOnly new losses will be reported.\n", text.Printable(op.Detail))
	})
}

// acceptLoss never gives up what the service is getting back by itself.
func (s *Service) acceptLoss(ctx context.Context, r recoverRequest) (op operation.Operation, _ error) {
	if !r.AcceptLoss {
		return op, problem.Invalid("accept_loss must be true: a service catches up without being asked")
	}
	if _, err := r.Begin("accept-loss", ""); err != nil {
		return op, err
	}
	if _, err := s.meetServer(ctx); err != nil {
		return op, err
	}
	err := postgres.InTx(ctx, s.DB, func(tx *sql.Tx) error {
		given, err := s.giveUp(ctx, tx)
		if err != nil {
			return err
		}
		if len(given) == 0 {
			given = []string{"nothing, since nothing was lost"}
		}
		op, err = r.Begin("accept-loss", strings.Join(given, ", "))
		if err != nil {
			return err
		}
		return s.Record(ctx, tx, op)
	})
	if err != nil {
		return op, err
	}
	s.recovery.askToCompare()
	return op, s.decide(ctx)
}

// gapsToGiveUp are, during a catch-up, only the one that it fails on. All that waits behind that can still come back.
func gapsToGiveUp(st standing, l losses) []gap {
	switch {
	case !st.CatchingUp:
		return l.gaps
	case l.ownWaiting || len(l.next) == 0:
		return nil
	default:
		return l.next[:1]
	}
}

// giveUp says in words what it has given up.
func (s *Service) giveUp(ctx context.Context, tx *sql.Tx) (given []string, _ error) {
	if err := postgres.Exec(ctx, tx, `SELECT FROM service_recovery FOR UPDATE`); err != nil {
		return nil, err
	}
	st, l, err := s.readStandingAndLosses(ctx, tx)
	if err != nil {
		return nil, err
	}
	if st.CatchingUp && !st.Failing {
		return nil, problem.Conflict("the service is catching up by itself; wait until status no longer says so")
	}
	own, err := postgres.One[int64](ctx, tx, `
		WITH lost AS (DELETE FROM outbox_lost WHERE NOT $1 OR for_good OR failures > 0 RETURNING 1),
		     pruned AS (UPDATE outbox_topics SET pruned = 0 WHERE pruned > 0)
		SELECT count(*) FROM lost`, st.CatchingUp)
	if err != nil {
		return nil, err
	}
	if own+l.ownPruned > 0 {
		given = append(given, text.Count(own+l.ownPruned, "message")+" that the service had sent")
	}

	for _, g := range gapsToGiveUp(st, l) {
		given = append(given, text.Count(g.Pruned+max(0, g.Until-g.Reread), "message")+" of "+g.Topic)
		if err := endGap(ctx, tx, g.Topic); err != nil {
			return nil, err
		}
	}
	if st.Doubt == replaced {
		given = append(given, "the check against the bus, until it answers")
	}
	// A lesser doubt stays, so that what the bus knows still comes back once it answers.
	return given, postgres.Exec(ctx, tx, `
		UPDATE service_recovery SET in_a_row = 0, gave_up = false, failing = false, lease_until = now(),
			doubt = CASE doubt WHEN 'replaced' THEN 'restarted' ELSE doubt END`)
}
