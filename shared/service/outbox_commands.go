package service

import (
	"context"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

type resendCommand struct {
	outbox.Resend `embed:""`
	cli.Remote    `embed:""`
}

func (c resendCommand) Run(ctx context.Context) error {
	result, err := cli.RunJob[outbox.Resent](ctx, c.Remote, "/admin/outbox/resend", c.Resend, "messages")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, result, func() {
		messages := text.Count(result.Messages, "message")
		if result.DryRun {
			fmt.Printf("Dry run: %s would be sent again.\n", messages)
		} else {
			fmt.Printf("Sending %s again, with the original bytes and ids.\n", messages)
		}
		cli.Gone(result.Gone)
	})
}

type outboxCommand struct {
	cli.Remote `embed:""`
}

// Run prints how many messages wait for the bus. It fails if one is set aside, or the database has lost any.
func (c outboxCommand) Run(ctx context.Context) error {
	status, err := web.Get[outboxStatus](ctx, c.Client(), "/admin/outbox")
	if err != nil {
		return err
	}
	if err := cli.Print(c.Output, status, func() { printOutbox(status.Status) }); err != nil {
		return err
	}
	var wrong []error
	if status.SetAside > 0 {
		wrong = append(wrong, fmt.Errorf(
			"the bus refuses %s; mend the cause, then run resend --user SUBJECT --reason TEXT",
			text.Count(status.SetAside, "message")))
	}
	if status.BusSetting != "" {
		wrong = append(wrong, errors.New(status.BusSetting))
	}
	for _, loss := range status.Losses {
		wrong = append(wrong, errors.New(loss))
	}
	return errors.Join(wrong...)
}

func printOutbox(status outbox.Status) {
	cli.Row("unsent|the oldest, seconds|set aside", status.Unsent, int64(status.UnsentAge), status.SetAside)
	if status.Sweeps > 0 {
		fmt.Printf("\nThat includes %s of the bus, for forgotten users. If one fails, the log says why.\n",
			text.Count(status.Sweeps, "sweep"))
	}
	if status.NextTimer != nil {
		fmt.Println("\nThe next timer is due at", operation.Stamp(*status.NextTimer))
	}
	if status.Lost > 0 {
		fmt.Println("\nThe database has lost what these messages are about:")
		fmt.Println()
		cli.Table("topic|subject", status.LostMessages, func(l outbox.Lost) []string { return []string{l.Topic, l.Subject} })
		cli.More(status.Lost - int64(len(status.LostMessages)))
	}
	if status.SetAside == 0 {
		return
	}
	fmt.Println()
	cli.Table("number|topic and subject", status.Refused, func(r outbox.Refusal) []string {
		return []string{fmt.Sprint(r.Number), r.Topic, "", r.Subject, "", r.Reason}
	})
	cli.More(status.SetAside - int64(len(status.Refused)))
}
