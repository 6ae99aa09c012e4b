package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Live is a check on real processes. Its error says what is wrong with the answer.
type Live struct {
	Name string
	Run  func(context.Context, Services) error
}

// Services are registration and bonus, with the answer in one of them. All live checks of a run share them.
type Services struct {
	*stack.Stack
	Server *embeddedpg.Server
}

const patience = 30 * time.Second // with one live check

var errTooSlow = fmt.Errorf("the messages were not handled within %s", patience)

func (r *run) checkLive(ctx context.Context, checks []Live) (err error) {
	if len(checks) == 0 {
		return nil
	}
	s, err := stack.New(ctx, r.server, r.Stack)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	for _, c := range checks {
		s.Forget()
		limited, cancel := context.WithTimeoutCause(ctx, patience, errTooSlow)
		failure := c.Run(limited, Services{Stack: s, Server: r.server})
		cancel()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		s.Flush()
		entries, _ := s.Since(0)
		found := fromJournal(entries)
		if failure != nil {
			found.problem = failure.Error()
		}
		if !r.record(c.Name, found) {
			break
		}
	}
	return nil
}

// fromJournal tells what the real processes did, in the form of the explorer's stories.
func fromJournal(entries []stack.Entry) (found finding) {
	consumers := map[string]string{stack.Bonus: "A", stack.Bonus + "-2": "B", stack.Registration: "C"}
	for _, e := range entries {
		step := explore.Step{Consumer: consumers[e.From], Kind: "done", Text: e.Text}
		switch e.Kind {
		case process.Printed:
			found.prints = append(found.prints, withNames(strings.TrimPrefix(e.Text, "prints: ")))
			continue
		case process.Delivered:
			step.Consumer = consumers[e.To]
			step.Kind = "receive"
			step.Text = "gets " + e.Text
		case process.Decided:
			step.Kind = "commit"
		case process.Acked:
			step.Kind = "ack"
			step.Text = "acks the message"
		}
		if step.Consumer != "" {
			found.story = append(found.story, step)
		}
	}
	return found
}

// Expect waits until every message is handled, and fails unless the users have these
// balances and no handler has given up.
func (s Services) Expect(ctx context.Context, want Balances) error {
	if err := s.Settle(ctx); err != nil {
		return err
	}

	db, err := s.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}
	wrong, err := want.Compare(ctx, db)
	if err != nil {
		return err
	}

	items, err := s.Parked(ctx)
	for _, item := range items {
		if item.Decision == ledger.HandlerFailed {
			wrong += "\n" + parked + item.Reason
		}
	}
	if wrong != "" {
		return errors.New(strings.TrimSpace(wrong))
	}
	return err
}

// Under does something with a fault armed in a process, and waits until that has fired.
func (s Services) Under(ctx context.Context, name string, fault process.Fault, do func() error) error {
	fired, err := s.Arm(name, fault)
	if err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return fired(ctx)
}

// Crash kills a process, and starts it again.
func (s Services) Crash(ctx context.Context, name string) error {
	s.Kill(name)
	return s.Start(ctx, name)
}
