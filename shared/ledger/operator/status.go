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
	if err != nil {
		return err
	}
	if err := cli.Print(c.Output, o, func() { printOverview(o) }); err != nil {
		return err
	}
	for _, warning := range o.Warnings {
		fmt.Fprintln(os.Stderr, "Warning:", text.Printable(warning))
	}
	return whatIsWrong(o)
}

func whatIsWrong(s ledger.Overview) error {
	var wrong []error
	for _, loss := range s.Losses {
		wrong = append(wrong, errors.New(loss))
	}
	if s.BusSetting != "" {
		wrong = append(wrong, errors.New(s.BusSetting))
	}
	if s.Missing > 0 {
		wrong = append(wrong, fmt.Errorf(
			"hole: the bus lost %s that this database has not read; "+
				"have their senders resend, then run clear-holes --reason TEXT",
			text.Count(s.Missing, "message")))
	}
	if s.Unattended > 0 {
		wrong = append(wrong, fmt.Errorf("unattended: no replica runs the contract for %s",
			text.Count(s.Unattended, "waiting message")))
	}
	if s.Stalled >= limits.Stalled.Seconds() {
		wrong = append(wrong, fmt.Errorf("stalled: a contract has made no progress for %.0f seconds", s.Stalled))
	}
	return errors.Join(wrong...)
}

func printOverview(o ledger.Overview) {
	printTotals(o.Status)
	fmt.Println()
	cli.Table("contract|replicas|backlog|age|stalled|retrying|parked|calls", o.Contracts, contractCells)
	for _, c := range o.Contracts {
		if c.Trouble != "" {
			fmt.Printf("\n%s: %s\n", text.Printable(c.Consumer), text.Printable(c.Trouble))
		}
		if c.Replicas == 0 && c.Backlog+c.Retrying > 0 {
			fmt.Printf("\nNo replica runs %[1]s, and its messages wait for one.\n"+
				"If it is gone for good, run: retire %[1]s --drop --reason TEXT\n", text.Printable(c.Consumer))
		}
	}
	if o.Closed {
		fmt.Println("\nThe service is closed: requests that write get 503.")
	}
	printRetries(o.Retries)
	cli.Gone(o.Gone)
	if o.BacklogUnknown {
		fmt.Println("\nOnly the broker knows what it has yet to deliver.")
	}
}

func printTotals(s ledger.Status) {
	header := "backlog|its age, seconds|"
	cells := []string{fmt.Sprint(s.Backlog), fmt.Sprint(int64(s.BacklogAge))}
	if s.BacklogUnknown {
		header = "queued|"
		cells = cells[:1]
	}
	cells = append(cells, retrying(s.Retrying), fmt.Sprint(s.Parked), fmt.Sprint(s.CallsOwed))
	cli.Table(header+"retrying|parked|calls owed", [][]string{cells}, func(row []string) []string { return row })
}

// retrying marks a count that may have stopped at its limit.
func retrying(count int64) string {
	if count >= limits.CountedRetries {
		return fmt.Sprint(count, "+")
	}
	return fmt.Sprint(count)
}

func contractCells(c ledger.ContractStatus) []string {
	replicas := fmt.Sprint(c.Replicas)
	if c.Replicas == 0 {
		replicas = c.State
	}
	return []string{
		c.Consumer,
		replicas,
		fmt.Sprint(c.Backlog),
		fmt.Sprintf("%.0f s", c.BacklogAge),
		fmt.Sprintf("%.0f s", c.Stalled),
		retrying(c.Retrying),
		fmt.Sprint(c.Parked),
		fmt.Sprint(c.CallsOwed),
	}
}
