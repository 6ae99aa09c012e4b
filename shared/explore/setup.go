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

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/text"
)

// search is what all schedules of a subject share.
type search struct {
	Subject
	usual            *defaultRule // nil if the subject has a rule of its own
	contracts        []string     // that its ledger runs
	ledgerCalls      bool         // a contract makes external calls
	opened, deadline time.Time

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
func open(ctx context.Context, url string, subject Subject) (*search, error) {
	subject, err := subject.complete()
	if err != nil {
		return nil, err
	}
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{URL: url})
	if err != nil {
		return nil, err
	}

	s := &search{
		Subject:   subject,
		opened:    time.Now().Truncate(time.Microsecond), // as exact as PostgreSQL
		server:    server,
		databases: make([]*sandbox.DB, subject.Bounds.Databases),
		label:     rand.Text() + "/",
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	s.template, err = sandbox.Prepare(ctx, server, s.migrate)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.databases[0], err = s.template.Copy(ctx)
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

	s.deadline = began.Add(s.Bounds.Time)
	if s.Rule.isDefault() {
		s.usual, err = s.newDefaultRule()
		if err != nil {
			return Result{}, err
		}
		how, err := s.usual.learn(ctx, s, s.databases[0])
		if err != nil || how != "" {
			return s.unrepeatable(how, 0), err
		}
	}
	if strings.TrimSpace(token) != "" {
		return s.replay(ctx, token)
	}
	return s.search(ctx)
}

func (s *search) migrate(ctx context.Context, db *sql.DB) error {
	if s.Ledger != nil {
		if err := s.installLedger(ctx, db); err != nil {
			return err
		}
	}
	return s.Migrate(ctx, db)
}

func (s *search) newRun(db *sandbox.DB, of schedule) *run {
	return &run{
		search:    s,
		db:        db,
		schedule:  of,
		queue:     s.jobs(),
		consumers: make([]consumer, s.Bounds.Consumers),
		clock:     clock.Stopped(s.opened),
		events:    make(chan event, 4*mostConsumers),
	}
}

// play plays a schedule and judges it. A handler has hung only if it does so twice: the machine may have stalled.
// If PostgreSQL has chosen another waiting statement than the schedule needs, it gets some more tries.
func (s *search) play(ctx context.Context, db *sandbox.DB, of schedule, round int) (played, error) {
	for try := 1; ; try++ {
		r := s.newRun(db, of)
		if err := s.playOut(ctx, r, round); err != nil {
			return played{}, err
		}
		if r.diagnosis == "" && r.unrepeatable == "" {
			if err := r.judge(ctx); err != nil {
				return played{}, err
			}
		}

		missed := r.raced && r.unrepeatable != ""
		if (r.hung && try < 2) || (missed && try < 10) {
			continue
		}
		if missed {
			return played{schedule: of, outcome: outcome{missed: true}}, nil
		}
		return played{schedule: of, outcome: r.outcome}, nil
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

	for _, step := range r.story {
		if step.OutsideTransaction {
			s.note("The statement" + step.at() + " writes outside the transaction that its handler has open, " +
				"so a rollback does not undo it. Use the *sql.Tx there.")
		}
	}
	if err != nil {
		return err
	}
	if r.schedule.token() == undisturbed {
		return r.db.CheckTables(ctx)
	}
	return nil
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

// awaitGoroutines gives them a moment to return, and another after their context has ended.
// Go has no way to end one that does not.
func (s *search) awaitGoroutines() {
	began := time.Now()
	for {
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
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *search) result(verdict Verdict, schedules int) Result {
	rule := cmp.Or(oneLine(s.Rule.SQL), "your Go function")
	if s.usual != nil {
		rule = s.usual.says()
	}
	return Result{
		Subject:   s.Name,
		Verdict:   verdict,
		Holds:     verdict == Held,
		Schedules: schedules,
		Story:     []Step{},
		Rule:      cmp.Or(s.Rule.Says, rule),
		Bounds:    s.Bounds.describe(),
	}
}

// tell is the result for one schedule, with its story.
func (s *search) tell(p played, schedules int) Result {
	verdict := Held
	if p.failed() {
		verdict = Failed
	}
	if p.hint != "" {
		s.note(p.hint)
	}

	result := s.result(verdict, schedules)
	result.Story = finished(p.story)
	result.Expected = p.expected
	result.Found = p.found
	result.Diagnosis = p.diagnosis
	result.Token = p.token()
	return result
}
