package operator

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/text"
)

type retry struct {
	ledger.RetryNow `embed:""`
	cli.Remote      `embed:""`
}

func (c retry) Run(ctx context.Context) error {
	r, err := cli.RunJob[ledger.Retried](ctx, c.Remote, "/admin/retry", c.RetryNow, "messages")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		if r.Deliveries+r.Calls == 0 {
			fmt.Println("Nothing waits for a retry. For what is parked, use replay --parked.")
			return
		}
		fmt.Printf("Due now: %s and %s. The status command shows what is left.\n",
			text.Count(r.Deliveries, "message"), text.Count(r.Calls, "external call"))
	})
}

func printRetries(retries []ledger.Retry) {
	if len(retries) == 0 {
		return
	}
	fmt.Print("\nThe next retries of each contract:\n\n")
	cli.Table("contract, subject|since, next try|why", retries, func(r ledger.Retry) []string {
		return []string{
			r.Consumer, operation.Stamp(r.Since), causeInWords(r),
			r.Subject, operation.Stamp(r.Next), r.Reason,
		}
	})
	fmt.Println("\nIf you have mended the cause, run: retry --reason TEXT")
}

func causeInWords(r ledger.Retry) string {
	if r.Cause == ledger.Failed {
		return "failed " + text.Count(r.Failures, "time")
	}
	return string(r.Cause)
}
