package main

import (
	"context"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/cli"
)

type rebuild struct {
	Projection string `arg:"" enum:"balances" help:"balances. Other projections are filled by a replay."`
	cli.Remote `embed:""`
}

func (c rebuild) Run(ctx context.Context) error {
	r, err := cli.RunJob[bonus.Rebuilt](ctx, c.Remote, "/admin/balances/rebuild", struct{}{}, "accounts")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() { cli.Row("accounts|corrected", r.Accounts, r.Corrected) })
}
