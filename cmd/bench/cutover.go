package main

import (
	"context"
	"fmt"
	"time"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

// cutover takes users whom commands have paid through the five steps of docs/cutover.md.
func (b *bench) cutover(ctx context.Context) error {
	return b.withSite(ctx, func(s *site) error {
		users, peak := 1_000_000/b.Shrink, 0.0
		front, back, _, err := s.populate(ctx, users, "command-dedup")
		if err != nil {
			return err
		}
		restart := func(p *program, name string, args ...string) error {
			peak = max(peak, p.peakMegabytes())
			p.stop()
			next, err := s.serve(ctx, name, args...)
			if err == nil {
				*p = *next
			}
			return err
		}
		for _, step := range []struct {
			name string // empty if it is not timed
			run  func() error
		}{
			{"", func() error { return restart(back, "bonus", "--from", "command-dedup", "--batch") }},
			{"bonus cutover", func() error {
				_, err := web.RunJob[bonus.CutoverResult](ctx, back.Client, "/admin/cutover", bonus.Cutover{Request: why}, nil)
				return err
			}},
			{"", func() error { return restart(front, "registration", "--from", "command-dedup") }},
			{"registration announce", func() error {
				_, err := web.RunJob[registration.Announced](ctx, front.Client, "/admin/announce", registration.Announce{Request: why, All: true}, nil)
				return err
			}},
			{"the backlog after announce", func() error { return settle(ctx, front, back) }},
			{"registration's first start without --from", func() error { return restart(front, "registration") }},
			{"bonus's first start without --from", func() error { return restart(back, "bonus") }},
		} {
			began := time.Now()
			if err := step.run(); err != nil {
				return err
			}
			if step.name != "" {
				b.report.add(step.name+" at "+large, "s", time.Since(began).Seconds())
			}
		}
		b.report.add(memoryAfterMove, "MB", peak)
		type rows struct{ Right, Members int }
		got, err := postgres.One[rows](ctx, s.db, `SELECT count(*), (SELECT count(*) FROM members_v1) FROM balances WHERE balance = 50`)
		if err == nil && got != (rows{users, users}) {
			err = fmt.Errorf("wrong rows: got %+v for %d users", got, users)
		}
		return err
	})
}
