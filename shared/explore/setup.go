package explore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/text"
)

// search is what all schedules of a subject share.
type search struct {
	Subject
	usual       *defaultRule // nil if the subject has a rule of its own
	ledgerCalls bool         // a contract makes external calls
	deadline    time.Time

	server    *embeddedpg.Server
	template  *sandbox.Template
	databases []*sandbox.DB // one for each worker, made when it is first needed

	life      context.Context // of all processes
	endLife   context.CancelFunc
	label     string // how the labels of its goroutines start
	processes atomic.Int64

	mu    sync.Mutex
	notes []string
}

// open makes the template and the first database.
func open(ctx context.Context, url string, subject Subject) (_ *search, err error) {
	s := &search{label: rand.Text() + "/"}
	if s.Subject, err = subject.complete(); err != nil {
		return nil, err
	}
	if s.server, err = embeddedpg.Start(ctx, embeddedpg.Options{URL: url}); err != nil {
		return nil, err
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	s.databases = make([]*sandbox.DB, s.Bounds.Databases)
	if s.template, err = sandbox.Prepare(ctx, s.server, s.migrate); err == nil {
		s.databases[0], err = s.template.Copy(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// close leaves nothing behind.
func (s *search) close() error {
	defer s.endLife()
	s.awaitGoroutines()
	for _, db := range s.databases {
		if db != nil {
			db.Close()
		}
	}
	return s.server.Close()
}

// explore searches or, with a token, replays.
func explore(ctx context.Context, url string, subject Subject, token string) (result Result, err error) {
	s, err := open(ctx, url, subject)
	if err != nil {
		return Result{}, err
	}
	began := time.Now()
	defer func() {
		result.Seconds = time.Since(began).Seconds()
		err = errors.Join(err, s.close())
		s.mu.Lock()
		defer s.mu.Unlock()
		result.Notes = slices.Clone(s.notes)
	}()
	if s.deadline = began.Add(s.Bounds.Time); s.Rule.isDefault() {
		if s.usual, err = s.newDefaultRule(); err != nil {
			return Result{}, err
		}
		if how, err := s.usual.learn(ctx, s, s.databases[0]); err != nil || how != "" {
			return s.unrepeatable(how, 0), err
		}
	}
	if strings.TrimSpace(token) != "" {
		return s.replay(ctx, token)
	}
	return s.search(ctx)
}

func (s *search) migrate(ctx context.Context, db *sql.DB) (err error) {
	if s.Ledger != nil {
		if s.ledgerCalls, err = s.installLedger(ctx, db); err != nil {
			return err
		}
	}
	return s.Migrate(ctx, db)
}

func (s *search) newRun(db *sandbox.DB, of schedule) *run {
	return &run{search: s, db: db, schedule: of, queue: s.jobs(), consumers: make([]consumer, s.Bounds.Consumers), events: make(chan event, 4*mostConsumers)}
}

// play plays a schedule and judges it. A handler has hung only if it does so twice: the machine may have stalled.
// If PostgreSQL has chosen another waiting statement than the schedule needs, it gets some more tries.
func (s *search) play(ctx context.Context, db *sandbox.DB, of schedule, round int) (played, error) {
	for try := 1; ; try++ {
		r := s.newRun(db, of)
		err := s.playOut(ctx, r, round)
		if err == nil && r.diagnosis == "" && r.unrepeatable == "" {
			err = r.judge(ctx)
		}
		missed := r.raced && r.unrepeatable != ""
		if err == nil && (r.hung && try < 2 || missed && try < 10) {
			continue
		}
		if missed {
			r.outcome = outcome{missed: true}
		}
		return played{of, r.outcome}, err
	}
}

// playOut plays on tables that are as the migrations left them.
func (s *search) playOut(ctx context.Context, r *run, round int) (err error) {
	if err := r.db.Reset(ctx); err != nil {
		return err
	}
	if r.schedule.parallel {
		err = r.playInParallel(ctx, round)
	} else {
		err = r.play(ctx)
	}
	r.awaitJobs()
	if err == nil && r.schedule.token() == undisturbed {
		err = r.db.CheckTables(ctx)
	}
	for _, step := range r.story {
		if step.OutsideTransaction {
			s.note("The statement" + step.at() + " writes outside the transaction that its handler has open, so a rollback does not undo it. Use the *sql.Tx there.")
		}
	}
	return err
}

// note adds a remark to the result, once.
func (s *search) note(remark string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.notes, remark) {
		s.notes = append(s.notes, remark)
	}
}

func (s *search) nextLabel() string { return fmt.Sprint(s.label, s.processes.Add(1), "/") }

// awaitGoroutines gives them a moment to return, and another after their context has ended. Go has no way to end one that does not.
func (s *search) awaitGoroutines() {
	for began := time.Now(); ; wait.Pause(context.Background(), 10*time.Millisecond, nil) {
		left, where := findGoroutines(s.label)
		if left == 0 {
			return
		}
		if time.Since(began) > s.Bounds.Patience/4 {
			s.endLife()
		}
		if time.Since(began) > s.Bounds.Patience*3/4 {
			s.note(fmt.Sprintf("The handler has left %s running%s, although the message's context has ended. "+
				"Its connections are closed, but Go cannot end a goroutine from outside.",
				text.Count(left, "goroutine"), where.at()))
			return
		}
	}
}

func (s *search) result(verdict Verdict, schedules int) Result {
	result := Result{
		Subject: s.Name, Verdict: verdict, Holds: verdict == Held, Schedules: schedules, Story: []Step{},
		Bounds: s.Bounds.describe(), Rule: cmp.Or(s.Rule.Says, strings.Join(strings.Fields(s.Rule.SQL), " "), "your Go function"),
	}
	if s.usual != nil {
		result.Rule = cmp.Or(s.Rule.Says, s.usual.says())
	}
	return result
}

// tell is the result for one schedule, with its story.
func (s *search) tell(p played, schedules int) Result {
	result := s.result(either(p.failed(), Failed, Held), schedules)
	result.Token, result.Expected, result.Found, result.Diagnosis = p.token(), p.expected, p.found, p.diagnosis
	if result.Story = finished(p.story); p.hint != "" {
		s.note(p.hint)
	}
	return result
}
