package lab

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/game"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/listing"
	"example.com/bonuslab/workshop/scenario"
)

// recording has the lab's answers to all that the page can ask of it. page/recorded.js gives them out again.
type recording struct {
	Version   string              `json:"version"`
	Date      string              `json:"date"`
	Scenarios []scenario.Scenario `json:"scenarios"`
	// Runs are by scenario, or "" for free play. Each has the state before the first step, and one after each.
	Runs     map[string][]view                `json:"runs"`
	Taught   []listing.Listing                `json:"taught"`
	Explored map[variant.Variant]judge.Report `json:"explored"`
	Levels   []recordedLevel                  `json:"levels"`

	mu sync.Mutex
}

type recordedLevel struct {
	game.Level
	Start  game.Board   `json:"start"`
	Search judge.Report `json:"search"`
}

// firstClicks are as much of free play as is recorded.
var firstClicks = []string{"register", "redeliver", "new-id"}

// Record plays every scenario and story on real processes, and lets the explorer search every variant
// and level. It returns the lab's page as one HTML file, which shows those runs and needs no server.
func Record(
	ctx context.Context, server *embeddedpg.Server, version string, progress func(done, total int),
) (html []byte, err error) {
	r := &recording{
		Version:   version,
		Date:      time.Now().Format(time.DateOnly),
		Scenarios: scenario.All(),
		Runs:      map[string][]view{},
		Explored:  map[variant.Variant]judge.Report{},
	}
	r.Taught, err = taught(ctx)
	if err != nil {
		return nil, err
	}

	group, ctx := errgroup.WithContext(ctx)
	parts := []func() error{func() error { return r.addLevels(ctx, server) }}
	for v, search := range variantSearches(ctx, server.AdminURL()) {
		parts = append(parts, func() error {
			result, err := search()
			r.add(func() { r.Explored[v] = result })
			return err
		})
	}
	for _, s := range append([]scenario.Scenario{{}}, r.Scenarios...) {
		parts = append(parts, func() error { return r.addRun(ctx, server, s) })
	}

	done := 0
	group.SetLimit(2) // a run has up to eight processes
	for _, record := range parts {
		group.Go(func() error {
			defer r.add(func() {
				done++
				progress(done, len(parts))
			})
			return record()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return bundle(r)
}

func (r *recording) add(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
}

// addRun clicks through a scenario in a lab of its own. The zero scenario is free play.
func (r *recording) addRun(ctx context.Context, server *embeddedpg.Server, s scenario.Scenario) (err error) {
	l := newLab(server)
	l.Yours.Status = absent
	defer func() { err = errors.Join(err, l.closeLanes(ctx)) }()

	for _, click := range clicksThrough(s) {
		v, err := l.viewAfter(ctx, click)
		if err != nil {
			return fmt.Errorf("record %s: %w", s.Name, err)
		}
		r.add(func() { r.Runs[s.Name] = append(r.Runs[s.Name], v) })
	}
	return nil
}

func clicksThrough(s scenario.Scenario) []request {
	if s.Name == "" {
		clicks := []request{{Action: "reset"}}
		for _, action := range firstClicks {
			clicks = append(clicks, request{Action: action})
		}
		return clicks
	}

	clicks := []request{{Action: "choose", Argument: s.Name}}
	for range s.Steps {
		clicks = append(clicks, request{Action: "step"})
	}
	return clicks
}

func (l *lab) viewAfter(ctx context.Context, click request) (view, error) {
	if err := l.do(ctx, click); err != nil {
		return view{}, err
	}

	if b := l.look(); b.Scenario == "" { // unlike a step, a click of free play ends before its messages have arrived
		err := inAll(ctx, b.lanes, func(ctx context.Context, lane *scenario.Play) error {
			defer lane.Flush()
			return lane.Settle(ctx)
		})
		if err != nil {
			return view{}, err
		}
	}
	return l.view(ctx)
}

func (r *recording) addLevels(ctx context.Context, server *embeddedpg.Server) (err error) {
	scheduler, err := game.New(server.AdminURL())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scheduler.Close()) }()

	for _, level := range scheduler.Levels {
		start, err := scheduler.Play(ctx, level.Name, "")
		if err != nil {
			return err
		}
		found, err := scheduler.Search(ctx, level.Name)
		if err != nil {
			return err
		}
		r.Levels = append(r.Levels, recordedLevel{Level: level, Start: start, Search: found})
	}
	return nil
}
