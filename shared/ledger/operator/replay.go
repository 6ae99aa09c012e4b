package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
)

type replay struct {
	ledger.Replay `embed:""`
	cli.Remote    `embed:""`
}

var effects = map[ledger.EffectKind]string{
	ledger.LocalEffect:      "a local effect, in the service's own database",
	ledger.ProjectionEffect: "a projection as its effect, which only fills a table",
	ledger.ExternalEffect:   "an external effect: it calls another system",
}

func (c replay) Run(ctx context.Context) error {
	r, err := cli.RunJob[ledger.Replayed](ctx, c.Remote, "/admin/replay", c.Replay, "messages")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, r, func() {
		defer cli.Gone(r.Gone)
		if r.DryRun {
			fmt.Printf("Dry run: nothing was changed. %s has %s.\n\n", r.Consumer, effects[r.Effect])
		}
		if len(r.Decisions) == 0 {
			sayNoMatch(c.Selection)
			return
		}
		cli.Table("decision|messages", slices.Sorted(maps.Keys(r.Decisions)), func(d ledger.Decision) []string {
			return []string{string(d), fmt.Sprint(r.Decisions[d])}
		})
		if r.DryRun {
			fmt.Print("\nWould have an effect:\n\n")
			cli.Table("source|id|user", r.Effective, func(m ledger.Selection) []string {
				return []string{m.Source, m.ID, m.User}
			})
			cli.More(r.Decisions[ledger.Recorded] - int64(len(r.Effective)))
		}
	})
}
