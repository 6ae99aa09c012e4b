package operator

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

type status struct {
	cli.Remote `embed:""`
}

func (c status) Run(ctx context.Context) error {
	o, err := web.Get[ledger.Overview](ctx, c.Client(), "/admin/status")
	if err == nil {
		err = cli.Print(c.Output, o, func() { printOverview(o) })
	}
	for _, warning := range o.Warnings {
		fmt.Fprintln(os.Stderr, "Warning:", text.Printable(warning))
	}
	if o.Gap {
		err = errors.Join(err, errors.New("gap: the bus has acks for messages that this database lacks, as after a restore; run rewind"))
	}
	if o.Missing > 0 {
		err = errors.Join(err, fmt.Errorf("hole: the bus lost %s before they were read; have their senders resend, then run clear-holes", text.Count(o.Missing, "message")))
	}
	if o.Stalled >= limits.Stalled.Seconds() {
		err = errors.Join(err, fmt.Errorf("stalled: a contract has made no progress for %.0f seconds", o.Stalled))
	}
	return err
}

func printOverview(o ledger.Overview) {
	if o.BacklogUnknown {
		cli.Row("queued|parked|calls owed", o.Backlog, o.Parked, o.CallsOwed)
	} else {
		cli.Row("backlog|its age, seconds|parked|calls owed", o.Backlog, int64(o.BacklogAge), o.Parked, o.CallsOwed)
	}
	fmt.Println()
	cli.Table("contract|replicas|backlog|age|stalled|parked|calls", o.Contracts, func(c ledger.ContractStatus) []string {
		replicas := fmt.Sprint(c.Replicas)
		if c.Replicas == 0 {
			replicas = c.State
		}
		seconds := func(s float64) string { return fmt.Sprintf("%.0f s", s) }
		return []string{c.Consumer, replicas, fmt.Sprint(c.Backlog), seconds(c.BacklogAge), seconds(c.Stalled), fmt.Sprint(c.Parked), fmt.Sprint(c.CallsOwed)}
	})
	for _, c := range o.Contracts {
		if c.Trouble != "" {
			fmt.Printf("\n%s: %s\n", text.Printable(c.Consumer), text.Printable(c.Trouble))
		}
		if c.State == "stopped" && c.Backlog > 0 {
			fmt.Printf("\nNo replica runs %[1]s, and its messages wait for one.\nIf it is gone for good, run: retire %[1]s --reason TEXT\n", text.Printable(c.Consumer))
		}
	}
	cli.Gone(o.Gone)
	if o.BacklogUnknown {
		fmt.Println("\nOnly the broker knows what it has yet to deliver.")
	}
}
