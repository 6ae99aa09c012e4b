// Package operator holds the ledger's commands, for a service's program to embed.
package operator

import (
	"context"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/web"
)

// Commands are the commands of every service that has a ledger.
type Commands struct {
	Status     status     `cmd:"" help:"Show the backlog and how much is parked."`
	Evidence   evidence   `cmd:"" help:"Show what happened to a message, or to a user's messages."`
	Parked     parked     `cmd:"" help:"Look at and decide about messages that were set aside."`
	Replay     replay     `cmd:"" help:"Have one consumer process kept messages again."`
	Rewind     rewind     `cmd:"" help:"Read the bus again from its start."`
	Operations operations `cmd:"" help:"List what operators have done."`
}

type status struct {
	cli.Remote `embed:""`
}

func (c status) Run(ctx context.Context) error {
	s, err := web.Get[ledger.Status](ctx, c.Client(), "/admin/status")
	if err == nil {
		err = cli.Print(c.Output, s, func() {
			if s.BacklogUnknown {
				cli.Row("parked|calls owed", s.Parked, s.CallsOwed)
				fmt.Println("\nOnly the broker knows the backlog.")
				return
			}
			cli.Row("backlog|its age, seconds|parked|calls owed", s.Backlog, int64(s.BacklogAge), s.Parked, s.CallsOwed)
		})
	}
	if err == nil && s.Gap {
		err = errors.New("gap: the bus has acks for messages that this database lacks, as after a restore; run rewind")
	}
	return err
}

type rewind struct {
	operation.Request `embed:""`
	cli.Remote        `embed:""`
}

func (c rewind) Run(ctx context.Context) error {
	return act(ctx, c.Remote, "/admin/rewind", c.Request, "Reading the bus again from its start. The status command shows the backlog.")
}

type operations struct {
	cli.Remote `embed:""`
}

func (c operations) Run(ctx context.Context) error {
	return list(ctx, c.Remote, "/admin/operations", nil, "at|kind|what|by|reason", func(o ledger.PastOperation) []string {
		return []string{operation.Stamp(o.At), o.Kind, o.Detail, o.By, o.Reason}
	})
}

// act asks for one operation, and confirms it.
func act[In any](ctx context.Context, r cli.Remote, path string, in In, confirmation string) error {
	done, err := web.Post[operation.Operation](ctx, r.Client(), path, in)
	if err != nil {
		return err
	}
	return cli.Print(r.Output, done, func() { fmt.Println(confirmation) })
}

// list prints every page of a list.
func list[T any](ctx context.Context, r cli.Remote, path string, query map[string][]string, header string, cells func(T) []string) error {
	all, err := web.All[T](ctx, r.Client(), path, query)
	if err != nil {
		return err
	}
	return cli.Print(r.Output, all, func() { cli.Table(header, all, cells) })
}
