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
	List    parkedList    `cmd:"" help:"Count the open items by reason, and list them."`
	Show    parkedShow    `cmd:"" help:"Show one item with its original bytes."`
	Discard parkedDiscard `cmd:"" help:"Give up items for good."`
	Resolve parkedResolve `cmd:"" help:"Say whether an external call went out."`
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
			{"state", p.State},
			{"consumer", p.Consumer},
			{"owner", p.Owner},
			{"source", p.Source},
			{"id", p.ID},
			{"decision", string(p.Decision)},
			{"reason", p.Reason},
			{"bytes", fmt.Sprintf("%d, of which %d are kept", p.Size, len(p.Payload))},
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
