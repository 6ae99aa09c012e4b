package main

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

const topic = events.UserRegisteredType

var why = operation.Request{Reason: "benchmark", By: "bench"}

// site is three fresh databases for one contender.
type site struct {
	*bench
	urls     map[string]string // registration, bonus, bus
	db       *sql.DB           // bonus
	programs string            // the bench's, unless another version is measured
	closers  []func()
}

func (b *bench) withSite(ctx context.Context, use func(*site) error) (err error) {
	s := &site{bench: b, urls: map[string]string{}, programs: b.programs}
	defer func() {
		for _, closer := range slices.Backward(s.closers) {
			closer()
		}
	}()
	for _, purpose := range []string{"registration", "bonus", "bus"} {
		name, err := b.server.Create(ctx, purpose)
		if err != nil {
			return err
		}
		s.urls[purpose] = b.server.URL(name)
		s.onClose(func() error { return b.server.Drop(name) })
	}
	s.db, err = s.open(ctx, "bonus")
	if err != nil {
		return err
	}
	return use(s)
}

func (s *site) onClose(closer func() error) { s.closers = append(s.closers, func() { _ = closer() }) }

func (s *site) open(ctx context.Context, name string) (*sql.DB, error) {
	db, err := postgres.OpenURL(ctx, s.urls[name])
	if err != nil {
		return nil, err
	}
	s.onClose(db.Close)
	return db, nil
}

func (s *site) openBus(ctx context.Context) (bus.Bus, error) {
	b, err := bus.Open(ctx, bus.Config{URL: s.urls["bus"]})
	if err != nil {
		return nil, err
	}
	s.onClose(b.Close)
	return b, nil
}

// program is one of the real programs, running.
type program struct {
	web.Client
	cmd *exec.Cmd
}

// serve returns when the program logs that it serves.
func (s *site) serve(ctx context.Context, name string, args ...string) (*program, error) {
	p := &program{Client: web.Client{Token: "bench"}}
	common := []string{
		"serve",
		"--database-url", s.urls[name],
		"--bus-url", s.urls["bus"],
		"--listen", "127.0.0.1:0",
		"--admin-token", p.Token,
	}
	p.cmd = exec.CommandContext(ctx, filepath.Join(s.programs, name), append(common, args...)...)
	log, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, p.stop)

	address, err := awaitServing(log)
	if err != nil {
		return nil, err
	}
	p.URL = "http://" + address
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return p, nil
}

// awaitServing reads a program's log until it names its address. If the log ends first, its last line is the error.
func awaitServing(log io.Reader) (address string, err error) {
	var last string
	lines := bufio.NewScanner(log)
	for lines.Scan() {
		var line struct{ Msg, Address string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "serving" {
			return line.Address, nil
		}
		last = lines.Text()
	}
	return "", errors.New(last)
}

func (p *program) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// peakMegabytes is known only on Linux, and 0 elsewhere.
func (p *program) peakMegabytes() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(peak, &kibibytes)
	return kibibytes * 1024 / 1e6
}

// migrate gives a peer the real service's tables.
func (s *site) migrate(ctx context.Context, name string) error {
	p, err := s.serve(ctx, name)
	if err != nil {
		return err
	}
	p.stop()
	return nil
}

func newEvent(user string) ([]byte, error) {
	e, err := events.New(events.RegistrationSource, topic, 2, events.UserRegistered{UserID: user})
	if err != nil {
		return nil, err
	}
	return e.Marshal()
}

// generate makes the events of new users, a batch at a time.
func generate(count int, use func([]*message.Message) error) error {
	for ; count > 0; count -= limits.BatchMessages {
		batch := make([]*message.Message, min(count, limits.BatchMessages))
		for i := range batch {
			payload, err := newEvent(events.NewID())
			if err != nil {
				return err
			}
			batch[i] = message.NewMessage(events.NewID(), payload)
		}
		if err := use(batch); err != nil {
			return err
		}
	}
	return nil
}

func fill(publisher message.Publisher, count int) error {
	return generate(count, func(batch []*message.Message) error { return publisher.Publish(topic, batch...) })
}

// quiesce writes out what the set-up left, so that no contender pays for it.
func (s *site) quiesce(ctx context.Context) error { return postgres.Exec(ctx, s.db, `CHECKPOINT`) }

// rate times a count of something, from now until done holds.
func rate(ctx context.Context, count int, done func() (bool, error)) (float64, error) {
	began := time.Now()
	for ctx.Err() == nil {
		finished, err := done()
		if err != nil {
			return 0, err
		}
		if finished {
			return float64(count) / time.Since(began).Seconds(), nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return 0, ctx.Err()
}

// verify fails unless every user has exactly 50, with all the rows that go with it.
func (s *site) verify(ctx context.Context, users int, guarded bool) error {
	type rows struct{ Right, Balances, Events, Members, Inbox, Evidence, Keys, Receipts int }
	got, err := postgres.One[rows](ctx, s.db, `
		SELECT (SELECT count(*) FROM balances WHERE balance = 50),
		       (SELECT count(*) FROM balances),
		       (SELECT count(*) FROM account_events),
		       (SELECT count(*) FROM members_v1),
		       (SELECT count(*) FROM ledger_inbox),
		       (SELECT count(*) FROM ledger_evidence WHERE decision = 'effect-recorded' AND consumer LIKE '%@1'),
		       (SELECT count(*) FROM users_who_received_bonus),
		       (SELECT count(*) FROM ledger_receipts WHERE consumer LIKE '%@1')`)
	if err != nil {
		return err
	}

	want := rows{Right: users, Balances: users, Events: users, Members: users, Inbox: users, Evidence: 2 * users}
	if guarded {
		want.Keys = users
		want.Receipts = 2 * users
	}
	if got != want {
		return fmt.Errorf("wrong rows: got %+v, want %+v", got, want)
	}
	return nil
}
