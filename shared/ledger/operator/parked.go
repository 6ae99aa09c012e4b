package operator

import (
	"context"
	"fmt"
	"os"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

type parked struct {
	List    parkedList    `cmd:"" help:"List the open items."`
	Show    parkedShow    `cmd:"" help:"Show one item with its original bytes."`
	Discard parkedDiscard `cmd:"" help:"Give up items for good."`
	Resolve parkedResolve `cmd:"" help:"Say whether an external call went out."`
}

type parkedList struct {
	cli.Remote `embed:""`
}

func (c parkedList) Run(ctx context.Context) error {
	return list(ctx, c.Remote, "/admin/parked", nil, "number|consumer and id|decision", func(p ledger.Parked) []string {
		return []string{fmt.Sprint(p.Number), p.Consumer, string(p.Decision), "", text.Short(p.ID, 40), p.Reason}
	})
}

type parkedShow struct {
	Number     int64 `arg:"" help:"The item's number."`
	Raw        bool  `help:"Write only the bytes, unescaped, for a file or a pipe."`
	cli.Remote `embed:""`
}

func (c parkedShow) Run(ctx context.Context) error {
	p, err := web.Get[ledger.ParkedMessage](ctx, c.Client(), fmt.Sprint("/admin/parked/", c.Number))
	if err != nil {
		return err
	}
	if c.Raw {
		_, err := os.Stdout.Write(p.Payload)
		return err
	}
	return cli.Print(c.Output, p, func() {
		cli.Table(fmt.Sprint("item|", p.Number), [][]string{
			{"state", p.State}, {"consumer", p.Consumer}, {"owner", p.Owner}, {"source", p.Source}, {"id", p.ID},
			{"decision", string(p.Decision)}, {"reason", p.Reason}, {"bytes", fmt.Sprintf("%d, of which %d are kept", p.Size, len(p.Payload))},
		}, func(cells []string) []string { return cells })
		fmt.Println()
		if p.Headers != "" {
			fmt.Printf("UUID and metadata: %s\n\n", text.Printable(p.Headers))
		}
		for line := range strings.SplitSeq(string(p.Payload), "\n") {
			fmt.Println(text.Printable(line))
		}
	})
}

type parkedDiscard struct {
	ledger.Discard `embed:""`
	cli.Remote     `embed:""`
}

func (c parkedDiscard) Run(ctx context.Context) error {
	return act(ctx, c.Remote, "/admin/parked/discard", c.Discard, "Discarded. The bytes and the evidence stay.")
}

type parkedResolve struct {
	ledger.Resolve `embed:""`
	cli.Remote     `embed:""`
}

func (c parkedResolve) Run(ctx context.Context) error {
	return act(ctx, c.Remote, "/admin/parked/resolve", c.Resolve, "Resolved as "+c.As+".")
}
