package main

import (
	"context"
	"fmt"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/cli"
)

type announce struct {
	registration.Announce `embed:""`
	cli.Remote            `embed:""`
}

func (c announce) Run(ctx context.Context) error {
	r, err := cli.RunJob[registration.Announced](ctx, c.Remote, "/admin/announce", c.Announce, "users")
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
		fmt.Println("\nEach of these users has an event on the bus.\nNext: restart registration, then bonus, without --from.")
	})
}
