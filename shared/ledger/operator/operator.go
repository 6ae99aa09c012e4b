// Package operator holds the ledger's commands, such as status, evidence and replay. They call a
// running service's admin API. service.Main has them all. For a ledger on your own router, embed them in a program:
//
//	cli.Main[struct {
//		operator.Commands `embed:""`
//	}](cli.Program{Name: "shop", Address: "127.0.0.1:8080"})
package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// Commands are the commands of every service that has a ledger.
type Commands struct {
	Status     status     `cmd:"" help:"Show each contract, how far behind it is, and what is retried or parked."`
	Evidence   evidence   `cmd:"" help:"Show what happened to a message, or to a user's messages."`
	Parked     parked     `cmd:"" help:"Look at and decide about messages that were set aside."`
	Retry      retry      `cmd:"" help:"Try at once what waits for a retry, since its cause is mended."`
	Replay     replay     `cmd:"" help:"Have one consumer process kept messages again."`
	Rewind     rewind     `cmd:"" help:"Read the bus again from its start."`
	Retire     retire     `cmd:"" help:"Stop keeping messages for a contract that no replica will run again."`
	ClearHoles clearHoles `cmd:"" help:"Stop reporting the messages that the bus has lost, once they are made good."`
	Prune      Prune      `cmd:"" help:"Remove old messages, evidence and stored answers. Receipts stay."`
	Operations Operations `cmd:"" help:"List what operators have done."`
}

type rewind struct {
	operation.Request `embed:""`
	cli.Remote        `embed:""`
	WithoutPruned     bool `help:"End a gap even though the bus has pruned some of its messages. First have their senders resend them."`
}

func (c rewind) Run(ctx context.Context) error {
	request := ledger.Rewind{Request: c.Request, WithoutPruned: c.WithoutPruned}
	r, err := web.Post[ledger.Rewound](ctx, c.Client(), "/admin/rewind", request)
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		fmt.Println("Reading the bus again from its start. The status command shows the backlog.")
		cli.Gone(r.Gone)
	})
}

type retire struct {
	ledger.Retire `embed:""`
	cli.Remote    `embed:""`
}

func (c retire) Run(ctx context.Context) error {
	r, err := web.Post[ledger.Retired](ctx, c.Client(), "/admin/retire", c.Retire)
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		fmt.Printf("Retired, with %s dropped. If it runs again, a replay gives it what it has missed.\n",
			text.Count(r.Dropped, "message"))
	})
}

type clearHoles struct {
	operation.Request `embed:""`
	cli.Remote        `embed:""`
}

func (c clearHoles) Run(ctx context.Context) error {
	return act(ctx, c.Remote, "/admin/holes/clear", c.Request, "Cleared. Only new holes will be reported.")
}

// Operations is the command that lists what operators have done.
type Operations struct {
	cli.Remote `embed:""`
}

// Run prints the list.
func (c Operations) Run(ctx context.Context) error {
	if c.JSON {
		return streamJSON[ledger.PastOperation](ctx, c.Remote, "/admin/operations", nil)
	}
	return web.EachPage(ctx, c.Client(), "/admin/operations", nil, func(page []ledger.PastOperation) error {
		cli.Table("at|kind|what|by|reason", page, func(o ledger.PastOperation) []string {
			return []string{operation.Stamp(o.At), o.Kind, o.Detail, o.By, o.Reason}
		})
		return nil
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

// streamJSON prints a whole list as one array, and holds only a page of it at a time.
func streamJSON[T any](ctx context.Context, r cli.Remote, path string, query url.Values) error {
	started := false
	err := web.EachPage(ctx, r.Client(), path, query, func(page []T) error {
		if len(page) == 0 {
			return nil
		}
		array, err := json.MarshalIndent(page, "", "  ")
		if err != nil {
			return err
		}
		items := array[len("[") : len(array)-len("\n]")]
		before := "["
		if started {
			before = ","
		}
		started = true
		_, err = fmt.Printf("%s%s", before, items)
		return err
	})
	if err != nil {
		return err
	}
	if started {
		fmt.Println("\n]")
	} else {
		fmt.Println("[]")
	}
	return nil
}
