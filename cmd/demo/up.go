package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

type up struct {
	Bonus     bonus.CutoverOptions `embed:""`
	Consumers []string             `placeholder:"A,B" help:"The contracts that bonus runs, as for bonus serve."`
	Data      string               `type:"path" placeholder:"DIR" help:"Keep the data in this folder between runs."`
	database  `embed:""`
}

func (c up) Validate() error {
	if c.Data != "" && c.PostgresURL != "" {
		return errors.New("--data and --postgres-url cannot be used together")
	}
	return nil
}

func (c up) Run(ctx context.Context) error {
	return c.with(ctx, embeddedpg.Options{Dir: c.Data}, func(server *embeddedpg.Server) error {
		options := c.Bonus.Options
		options.Consumers = c.Consumers
		s, err := stack.Prepare(ctx, server, stack.Config{
			Options: options,
			From:    c.Bonus.From,
			Kept:    c.Data != "",
			Quiet:   true,
			Log:     os.Stderr,
		})
		if err != nil {
			return err
		}
		removeNote, err := c.leaveNote(server, s)
		if err != nil {
			return errors.Join(err, s.Close())
		}
		return errors.Join(serve(ctx, s), removeNote(), s.Close())
	})
}

func serve(ctx context.Context, s *stack.Stack) error {
	if err := s.Start(ctx, stack.Registration, listenIfFree("127.0.0.1:8081")); err != nil {
		return err
	}
	if err := s.Start(ctx, stack.Bonus, listenIfFree("127.0.0.1:8082")); err != nil {
		return err
	}
	printHowToTry(s)

	for ctx.Err() == nil {
		if !s.Up(stack.Registration) || !s.Up(stack.Bonus) {
			return errors.New("a service has stopped; its log is above")
		}
		wait.Pause(ctx, limits.Poll, nil)
	}
	return nil
}

func listenIfFree(address string) func(*process.Spec) {
	return func(spec *process.Spec) { spec.Listen = ifFree(address) }
}

func printHowToTry(s *stack.Stack) {
	run := "go run ./cmd/"
	if _, err := exec.LookPath("registration"); err == nil {
		run = ""
	}
	fmt.Printf(`
Variant       %[1]s
registration  %[2]s
bonus         %[3]s
bus           %[5]s
admin token   %[4]s

Try this in another terminal, with the id from the first answer as ID:

  curl %[2]s/users -d '{"email":"ada@example.com"}'
  curl %[3]s/accounts/ID

  export REGISTRATION_URL=%[2]s REGISTRATION_ADMIN_TOKEN=%[4]s
  export BONUS_URL=%[3]s BONUS_ADMIN_TOKEN=%[4]s
  export DEMO_BUS_URL='%[5]s'
  %[6]sregistration resend --all --reason 'to see what happens'
  %[6]sbonus evidence --user ID

Ctrl-C stops everything.

`, s.Variant, s.Client(stack.Registration).URL, s.Client(stack.Bonus).URL, s.Token, s.BusURL, run)
}

// ifFree returns the usual address or, if that is taken, asks for any port.
func ifFree(address string) string {
	if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
		return address
	}
	return "127.0.0.1:0"
}
