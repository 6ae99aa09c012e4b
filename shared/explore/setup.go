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

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore/internal/sandbox"
	"example.com/bonuslab/shared/explore/internal/wire"
	"example.com/bonuslab/shared/text"
)

// search is what all schedules of a subject share.
type search struct {
	Subject
	usual            *defaultRule // nil if the subject has a rule of its own
	noise            *noise
	opened, deadline time.Time

	// Of its Ledger.
	contracts, ledgerTypes []string
	ledgerCalls            bool // a contract makes external calls

	// What an attempt has found out about the processes, for the next one.
	remembers        bool // a process acts on what it has seen in earlier jobs
	programRemembers bool // a kept program has acted on what it has seen in earlier schedules
	fresh            bool // no program is kept for another schedule

	server    *embeddedpg.Server
	template  *sandbox.Template
	databases []*database // one for each worker
	catalog   wire.Catalog

	life      context.Context // of all processes
	endLife   context.CancelFunc
	label     string // how the labels of its goroutines start
	processes atomic.Int64

	mu       sync.Mutex
	notes    []string
	obstacle *diagnosis // why no schedule can be believed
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
		databases: make([]*database, subject.Bounds.Databases),
		label:     rand.Text() + "/",
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	s.template, err = sandbox.Prepare(ctx, server, s.migrate)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	isOwn := func(t sandbox.Table) bool { return !t.IsExplorers() }
	if s.Program != nil && !slices.ContainsFunc(s.template.Tables, isOwn) {
		return nil, errors.Join(errors.New("there is no table after Subject.Migrate"), s.close())
	}
	if _, err := s.database(ctx, 0); err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.deadline = time.Now().Add(s.Bounds.Time)
	s.noise = s.newNoise()
	return s, nil
}

func (s *search) migrate(ctx context.Context, db *sql.DB, url string) error {
	if s.Ledger != nil {
		if err := s.installLedger(ctx, db, url); err != nil {
			return err
		}
	}
	return s.Migrate(context.WithValue(ctx, urlKey{}, url), db)
}

// close leaves nothing behind.
func (s *search) close() error {
	defer s.endLife()
	if s.Program != nil {
		s.endLife()
	}
	s.awaitGoroutines()
	for _, db := range s.databases {
		if db != nil {
			db.close()
		}
	}
	return s.server.Close()
}

// errStartOver ends an attempt that has assumed too much of the processes.
var errStartOver = errors.New("start over")

// explore searches or, with a token, replays.
func explore(ctx context.Context, url string, subject Subject, token string) (Result, error) {
	s, err := open(ctx, url, subject)
	if err != nil {
		return Result{}, err
	}

	began := time.Now()
	result, err := s.attempt(ctx, token)
	for errors.Is(err, errStartOver) {
		result, err = s.attempt(ctx, token)
	}
	if err == nil || errors.Is(err, errObstructed) {
		result, err = s.unlessObstructed(ctx, result)
	}
	result.Seconds = time.Since(began).Seconds()

	err = errors.Join(err, s.close())
	s.mu.Lock()
	defer s.mu.Unlock()
	result.Notes = slices.Clone(s.notes)
	return result, err
}

func (s *search) attempt(ctx context.Context, token string) (Result, error) {
	isReplay := strings.TrimSpace(token) != ""
	s.fresh = s.fresh || isReplay
	if isReplay && !s.Rule.isDefault() && !letsTimePass(token) {
		return s.replay(ctx, token)
	}

	how, err := s.learn(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case how != "":
		return s.unrepeatable(how, 0)
	case isReplay:
		return s.replay(ctx, token)
	}
	return s.search(ctx)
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
	for s.Program == nil {
		left, where := findGoroutines(s.label)
		if left == 0 {
			return
		}
		if time.Since(began) > s.Bounds.Patience/4 {
			s.endLife()
		}
		if time.Since(began) > s.Bounds.Patience*3/4 {
			s.note(fmt.Sprintf("The handler has left %s running%s, although the message's context has ended. "+
				"Its connections are closed, but Go cannot end a goroutine from outside. "+
				"If a pool of yours has them, close it in Process.Cleanup.",
				text.Count(left, "goroutine"), at(where)))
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
		Remembers: s.programRemembers,
		Bounds:    s.Bounds.describe(),
	}
}

// tell is the result for one schedule, with its story.
func (s *search) tell(p played, schedules int) Result {
	if p.hint != "" {
		s.note(p.hint)
	}
	result := s.result(Held, schedules)
	if p.failed() {
		result = s.result(Failed, schedules)
	}
	if p.expected != p.found {
		result.Conflict = findConflict(p.story)
	}

	result.Story = s.finished(p.story)
	result.Expected = p.expected
	result.Found = p.found
	result.Token = p.token()
	return result.with(p.diagnosis)
}
