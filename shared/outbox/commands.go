package outbox

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// Commands are the outbox's commands, for a program whose status command is the ledger's.
type Commands struct {
	Outbox StatusCommand `cmd:"" help:"Show how many of the service's own messages wait for the bus."`
	Resend ResendCommand `cmd:"" help:"Send those messages again: the original bytes, the same ids."`
}

// ResendCommand is the operator's resend.
type ResendCommand struct {
	Resend     `embed:""`
	cli.Remote `embed:""`
}

// Run asks the service to resend.
func (c ResendCommand) Run(ctx context.Context) error {
	result, err := cli.RunJob[ResendReport](ctx, c.Remote, "/admin/outbox/resend", c.Resend, "messages")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, result, func() {
		if result.DryRun {
			fmt.Printf("Dry run: %s would be sent again.\n", text.Count(result.Messages, "message"))
		} else {
			fmt.Printf("Sending %s again, with the original bytes and ids.\n", text.Count(result.Messages, "message"))
		}
		cli.Gone(result.Gone)
	})
}

// StatusCommand reports the outbox.
type StatusCommand struct {
	cli.Remote `embed:""`
}

// Run prints how many messages wait for the bus. It fails if one is set aside.
func (c StatusCommand) Run(ctx context.Context) error {
	r, err := web.Get[report](ctx, c.Client(), "/admin/outbox")
	if err == nil {
		err = cli.Print(c.Output, r, func() {
			cli.Row("unsent|the oldest, seconds|set aside", r.Unsent, int64(r.UnsentAge), r.SetAside)
			if r.SetAside > 0 {
				fmt.Println()
				cli.Table("number|topic and subject", r.Refused, func(m refusal) []string {
					return []string{fmt.Sprint(m.Number), m.Topic, "", m.Subject, "", m.Reason}
				})
				cli.More(r.SetAside - int64(len(r.Refused)))
			}
		})
	}
	if err == nil && r.SetAside > 0 {
		err = fmt.Errorf("the bus refuses %s; mend the cause, then run resend --user SUBJECT", text.Count(r.SetAside, "message"))
	}
	return err
}
