// Package exercises runs a participant's code in the real stack, under real faults.
package exercises

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Handler is a plain handler: it gets one delivery, and says whether it granted.
type Handler[T events.Data] = ledger.HandlerFunc[T]

// check is one thing that the participant's code must survive.
type check struct {
	name string
	run  func(context.Context, trial) error
}

type trial struct {
	*stack.Stack
	server *embeddedpg.Server
}

const plugName = "exercise"

// run is an exercise's main: in a child it is the service, otherwise the examiner.
func run(title string, plug process.Plug, config stack.Config, checks ...check) {
	process.Main(map[string]process.Plug{plugName: plug})
	fmt.Printf("%s\n\n", title)
	if err := examine(config, checks); err != nil {
		fmt.Printf("\n%v\n\nNot yet. The README beside the exercise has hints.\n", err)
		os.Exit(1)
	}
	fmt.Println("\nPassed.")
}

func examine(config stack.Config, checks []check) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{URL: os.Getenv("DEMO_POSTGRES_URL")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	s, err := stack.New(ctx, server, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	for _, c := range checks {
		limited, cancel := context.WithTimeoutCause(ctx, 10*time.Second, errors.New("no answer in 10 seconds"))
		err := c.run(limited, trial{s, server})
		cancel()
		if err != nil {
			fmt.Println("  ✗", c.name)
			return err
		}
		fmt.Println("  ✓", c.name)
	}
	return nil
}

// expect waits for the stack to settle, and explains a balance that is not the wanted one.
func (t trial) expect(ctx context.Context, user string, want int64) error {
	if err := t.Settle(ctx); err != nil {
		return err
	}
	got, err := t.Balance(ctx, user)
	if err != nil {
		return err
	}
	evidence, err := t.Evidence(ctx, user)
	failed := slices.ContainsFunc(evidence, func(e ledger.Evidence) bool { return e.Decision == ledger.HandlerFailed })
	if err != nil || (got == want && !failed) {
		return err
	}
	var report strings.Builder
	if failed {
		report.WriteString("Your handler kept returning an error, so a message was parked.\n")
	}
	fmt.Fprintf(&report, "User %s: expected balance %d, actual %d.\nDeliveries:", user, want, got)
	for _, e := range evidence {
		fmt.Fprintf(&report, "\n  #%s  %s  %s  %s", e.ID[max(0, len(e.ID)-4):], e.Consumer, e.DeliveryKind, e.Decision)
		if e.ResultVersion == nil {
			fmt.Fprintf(&report, "\n         %s", e.Reason)
		}
	}
	if len(evidence) == 0 {
		report.WriteString(" none")
	}
	return errors.New(report.String())
}

// under does something with a fault armed, and waits until that has fired.
func (t trial) under(ctx context.Context, name string, fault process.Fault, do func() error) error {
	fired, err := t.Arm(name, fault)
	if err == nil {
		err = do()
	}
	if err != nil {
		return err
	}
	return fired(ctx)
}

// registerUnder registers a user while a fault strikes bonus.
func (t trial) registerUnder(ctx context.Context, fault process.Fault) (user string, err error) {
	err = t.under(ctx, stack.Bonus, fault, func() error {
		user, err = t.Register(ctx)
		return err
	})
	return user, err
}

func (t trial) crash(ctx context.Context, name string) error {
	t.Kill(name)
	return t.Start(ctx, name)
}
