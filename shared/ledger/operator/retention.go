package operator

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/retention"
	"example.com/bonuslab/shared/text"
)

// Prune is the command that removes what is old.
type Prune struct {
	retention.Prune `embed:""`
	cli.Remote      `embed:""`
}

// Run prints what was removed, and why anything that is old enough was kept.
func (c Prune) Run(ctx context.Context) error {
	r, err := cli.RunJob[retention.Pruned](ctx, c.Remote, "/admin/prune", c.Prune, "rows")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		removed := "removed"
		if r.DryRun {
			removed = "to remove"
			fmt.Print("Dry run: nothing was changed.\n\n")
		}
		header := "from before " + operation.Stamp(r.Before) + "|" + removed + "|kept"
		cli.Table(header, r.Parts, func(p retention.Part) []string {
			return []string{p.What, fmt.Sprint(p.Removed), fmt.Sprint(p.Kept)}
		})
		for _, p := range r.Parts {
			if p.Kept > 0 {
				fmt.Printf("\nKept (%s): %s.\n", text.Printable(p.What), text.Printable(p.Why))
			}
		}
	})
}

// Forget is the command that removes what is about one person, for a service that has POST /admin/forget.
type Forget struct {
	retention.Forget `embed:""`
	cli.Remote       `embed:""`
}

// Run prints how much was erased.
func (c Forget) Run(ctx context.Context) error {
	r, err := cli.RunJob[retention.Forgotten](ctx, c.Remote, "/admin/forget", c.Forget, "steps")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		fmt.Printf("This service has forgotten %s: %s erased, and %s on the bus.\n",
			r.User, text.Count(r.Rows, "row"), text.Count(r.BusMessages, "message"))
		for _, item := range r.Doubtful {
			fmt.Printf("Item %d is kept: it mentions the user, but nobody can read it. Look with parked show %[1]d. "+
				"If it is about them, forget again with --item %[1]d.\n", item)
		}
		fmt.Println("Other services forget for themselves: registration first, then bonus. Backups are not reached.")
	})
}
