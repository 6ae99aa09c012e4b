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

// cutover takes users whom commands have paid through the five steps of docs/commands-and-events.md.
func (b *bench) cutover(ctx context.Context) error {
	return b.withSite(ctx, func(s *site) error {
		users := 1_000_000 / b.Shrink
		front, back, err := s.populate(ctx, users, "command-dedup")
		if err != nil {
			return err
		}

		m := &move{site: s, front: front, back: back}
		for _, step := range m.steps(ctx) {
			began := time.Now()
			if err := step.run(); err != nil {
				return err
			}
			if step.name != "" {
				b.report.add(step.name+" at "+large, "s", time.Since(began).Seconds())
			}
		}
		b.report.add(memoryAfterMove, "MB", m.peak)
		return s.verifyMove(ctx, users)
	})
}

// move is both programs, on their way from commands to events.
type move struct {
	site  *site
	front *program
	back  *program
	peak  float64 // megabytes, of any program that has been restarted
}

type moveStep struct {
	name string // empty if it is not timed
	run  func() error
}

func (m *move) steps(ctx context.Context) []moveStep {
	return []moveStep{
		{"", func() error { return m.restart(ctx, m.back, "bonus", "--from", "command-dedup", "--batch") }},
		{"bonus cutover", func() error {
			request := bonus.Cutover{Request: why}
			_, err := web.RunJob[bonus.CutoverResult](ctx, m.back.Client, "/admin/cutover", request, nil)
			return err
		}},
		{"", func() error { return m.restart(ctx, m.front, "registration", "--from", "command-dedup") }},
		{"registration announce", func() error {
			request := registration.Announce{Request: why, All: true}
			_, err := web.RunJob[registration.Announced](ctx, m.front.Client, "/admin/announce", request, nil)
			return err
		}},
		{"the backlog after announce", func() error { return settle(ctx, m.front, m.back) }},
		{"registration's first start without --from", func() error { return m.restart(ctx, m.front, "registration") }},
		{"bonus's first start without --from", func() error { return m.restart(ctx, m.back, "bonus") }},
	}
}

func (m *move) restart(ctx context.Context, p *program, name string, args ...string) error {
	m.peak = max(m.peak, p.peakMegabytes())
	p.stop()
	next, err := m.site.serve(ctx, name, args...)
	if err != nil {
		return err
	}
	*p = *next
	return nil
}

// verifyMove fails unless every user has exactly 50, and is a member.
func (s *site) verifyMove(ctx context.Context, users int) error {
	type rows struct{ Right, Members int }
	got, err := postgres.One[rows](ctx, s.db, `
		SELECT count(*), (SELECT count(*) FROM members_v1) FROM balances WHERE balance = 50`)
	if err != nil {
		return err
	}
	if got.Right != users || got.Members != users {
		return fmt.Errorf("wrong rows: got %+v for %d users", got, users)
	}
	return nil
}
