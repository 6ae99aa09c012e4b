package operator

import (
	"context"
	"fmt"
	"slices"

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

// Run prints how much was erased, and who else knows.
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
		if r.Unread > 0 {
			fmt.Printf("The bus keeps %s that other services have yet to read.\n", text.Count(r.Unread, "message"))
		}
		printGroups(r)
	})
}

func printGroups(r retention.Forgotten) {
	switch {
	case r.Groups == nil:
		fmt.Println("This tells no other service. To reach them all, run registration forget.")
		return
	case r.Unsent:
		fmt.Println("No other service can know yet, since user.forgotten has not reached the bus. The status says why.")
		return
	case len(r.Groups) == 0:
		fmt.Println("No other service reads the bus yet. One that starts later will read user.forgotten.")
		return
	}

	fmt.Println()
	cli.Table("group|has read user.forgotten", r.Groups, func(g retention.Group) []string {
		switch {
		case g.Read:
			return []string{g.Name, "yes"}
		case g.Subscribed:
			return []string{g.Name, "not yet: it is stopped or behind, or has lost its Forget"}
		}
		return []string{g.Name, "no: it has never run with a Forget"}
	})
	fmt.Println()
	if slices.ContainsFunc(r.Groups, func(g retention.Group) bool { return !g.Read }) {
		fmt.Println("Not every service has read the event. Start or mend the others, and run this again.")
	}
	fmt.Println("A service erases when it reads the event, unless a lock or an error is in the way.")
	fmt.Println("For proof, run each service's command: evidence --user", r.User)
}
