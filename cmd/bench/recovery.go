package main

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

const (
	noticeAt    = "notice another server, in both services, at "
	checksShare = drainPrefix + "the checks for a lost past, of the SQL's time"
	noticings   = 30
)

// isCheck knows the statements by which a service notices a lost past. They include all that keeps its positions.
var isCheck = regexp.MustCompile(`service_recovery|service_sweeps|ledger_positions|outbox_(topics|batches|lost)`)

// populated is a site with users, and its running services.
type populated struct {
	*site
	front, back *program
}

// notice lets a small site take turns with a large one.
func notice(ctx context.Context, few, many populated) error {
	var amongFew, amongMany []float64
	for range max(3, noticings/few.Shrink) {
		took, err := few.noticeOnce(ctx)
		if err != nil {
			return err
		}
		amongFew = append(amongFew, took)
		took, err = many.noticeOnce(ctx)
		if err != nil {
			return err
		}
		amongMany = append(amongMany, took)
	}
	few.report.add(noticeAt+small, "ms", quantile(amongFew, 0.5))
	few.report.add(noticeAt+large, "ms", quantile(amongMany, 0.5))
	return nil
}

// noticeOnce makes both databases look replaced, and bonus's one message short. It times a status of each,
// which answers once the service has compared itself with the bus.
func (p populated) noticeOnce(ctx context.Context) (ms float64, _ error) {
	const replace = `UPDATE service_recovery SET server = 'another', identity = 'another';`
	const loseOne = `UPDATE ledger_positions SET position = position - 1, mark = 0 WHERE position > 0`
	const catchUps = `SELECT count(*) FROM ledger_operations WHERE kind = 'recover'`
	registration, err := postgres.OpenURL(ctx, p.urls["registration"])
	if err != nil {
		return 0, err
	}
	defer registration.Close()
	before, err := postgres.One[int](ctx, p.db, catchUps)
	if err != nil {
		return 0, err
	}
	if err := postgres.Exec(ctx, registration, replace); err != nil {
		return 0, err
	}
	if err := postgres.Exec(ctx, p.db, replace+loseOne); err != nil {
		return 0, err
	}

	began := time.Now()
	for _, service := range []*program{p.back, p.front} {
		if _, err := web.Get[ledger.Status](ctx, service.Client, "/admin/outbox"); err != nil {
			return 0, err
		}
	}
	ms = milliseconds(began)

	after, err := postgres.One[int](ctx, p.db, catchUps)
	if err != nil {
		return 0, err
	}
	if after != before+1 {
		return 0, fmt.Errorf("bonus has begun %d catch-ups, not one", after-before)
	}
	_, err = rate(ctx, 0, func() (bool, error) {
		status, err := web.Get[ledger.Status](ctx, p.back.Client, "/admin/status")
		return !status.CatchingUp, err
	})
	return ms, err
}
