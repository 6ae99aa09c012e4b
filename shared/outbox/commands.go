package outbox

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// ResendCommand is the operator's resend.
type ResendCommand struct {
	Resend     `embed:""`
	cli.Remote `embed:""`
}

// Run asks the service to resend.
func (c ResendCommand) Run(ctx context.Context) error {
	result, err := cli.RunJob[Resent](ctx, c.Remote, "/admin/outbox/resend", c.Resend, "messages")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, result, func() {
		if result.DryRun {
			fmt.Printf("Dry run: %s would be sent again.\n", text.Count(result.Messages, "message"))
		} else {
			fmt.Printf("Sending %s again, with the original bytes and ids.\n", text.Count(result.Messages, "message"))
		}
	})
}

// StatusCommand reports the outbox.
type StatusCommand struct {
	cli.Remote `embed:""`
}

// Run prints how many messages wait for the bus.
func (c StatusCommand) Run(ctx context.Context) error {
	status, err := web.Get[Status](ctx, c.Client(), "/admin/outbox")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, status, func() { cli.Row("unsent", status.Unsent) })
}
