package registration

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
)

type announceCommand struct {
	Announce   `embed:""`
	cli.Remote `embed:""`
}

func (c announceCommand) Run(ctx context.Context) error {
	r, err := cli.RunJob[Announced](ctx, c.Remote, "/admin/announce", c.Announce, "users")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		if r.DryRun {
			fmt.Print("Dry run: nothing was changed.\n\n")
			cli.Row("users|without an event", r.Users, r.Announced)
			return
		}
		cli.Row("users|announced", r.Users, r.Announced)
		fmt.Println("\nEach announced user has an event on the bus.")
		if r.Announced < r.Users {
			fmt.Println("The other users' events were sent before, and resend --all sends them again.")
		}
		fmt.Println("Next, if this is a cutover: restart registration, then bonus, without --from.")
	})
}
