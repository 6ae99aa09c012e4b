package bonus

import (
	"context"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger/operator"
)

// projectionsCommand is that of every service, with rebuild added.
type projectionsCommand struct {
	operator.Projections `embed:""`
	Rebuild              rebuildCommand `cmd:"" help:"Recompute the balances from the accounts' events."`
}

type rebuildCommand struct {
	Projection string `arg:"" enum:"balances" help:"balances. Other projections are filled by a replay."`
	cli.Remote `embed:""`
}

func (c rebuildCommand) Run(ctx context.Context) error {
	r, err := cli.RunJob[Rebuilt](ctx, c.Remote, "/admin/balances/rebuild", struct{}{}, "accounts")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() { cli.Row("accounts|corrected", r.Accounts, r.Corrected) })
}
