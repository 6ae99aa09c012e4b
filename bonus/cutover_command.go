package bonus

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/text"
)

type cutoverCommand struct {
	Cutover    `embed:""`
	cli.Remote `embed:""`
}

func (c cutoverCommand) Run(ctx context.Context) error {
	r, err := cli.RunJob[CutoverResult](ctx, c.Remote, "/admin/cutover", c.Cutover, "accounts")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		if r.DryRun {
			fmt.Print("Dry run: nothing was changed.\n\n")
		}
		cli.Row("paid|unpaid|paid twice", r.Paid, r.Unpaid, r.PaidTwice)
		fmt.Println("\nA user whose command never arrived is unknown here, and is not counted.")
		if r.PaidTwice > 0 {
			fmt.Printf("The cutover takes nothing back from the %s paid twice: see bonus audit.\n",
				text.Count(r.PaidTwice, "user"))
		}
		if !r.DryRun {
			fmt.Println("Bonus now reads events.\nNext: restart registration with --variant event and the same --from.")
		}
	})
}
