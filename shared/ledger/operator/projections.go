package operator

import (
	"context"
	"fmt"
	"os"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// Projections are the commands of a service that has projections.
type Projections struct {
	List   projectionsList   `cmd:"" help:"List the versions, and which one readers see."`
	Diff   projectionsDiff   `cmd:"" help:"Show missing and differing rows. Exits 1 if there are any."`
	Switch projectionsSwitch `cmd:"" help:"Move readers to another version."`
}

type projectionsList struct {
	cli.Remote `embed:""`
}

func (c projectionsList) Run(ctx context.Context) error {
	all, err := web.Get[[]ledger.ProjectionState](ctx, c.Client(), "/admin/projections")
	if err != nil {
		return err
	}
	return cli.Print(c.Output, all, func() {
		cli.Table("consumer|result version|enabled|active|rows", all, func(p ledger.ProjectionState) []string {
			return []string{
				p.Consumer, fmt.Sprint(p.ResultVersion), fmt.Sprint(p.Enabled), fmt.Sprint(p.Active), fmt.Sprint(p.Rows),
			}
		})
	})
}

type projectionsDiff struct {
	ledger.Compare `embed:""`
	cli.Remote     `embed:""`
}

func (c projectionsDiff) Run(ctx context.Context) error {
	d, err := cli.RunJob[ledger.Diff](ctx, c.Remote, "/admin/projections/diff", c.Compare, "rows")
	if err != nil {
		return err
	}
	count := d.MissingInA + d.MissingInB + d.Differing
	err = cli.Print(c.Output, d, func() {
		cli.Row("missing in "+c.A+"|missing in "+c.B+"|differing", d.MissingInA, d.MissingInB, d.Differing)
		if count > 0 {
			fmt.Println()
			cli.Table("key|"+c.A+"|"+c.B, d.Rows, func(r ledger.RowDiff) []string {
				return []string{r.Key, string(r.A), string(r.B)}
			})
			cli.More(count - int64(len(d.Rows)))
		}
	})
	if err != nil || count == 0 {
		return err
	}
	return fmt.Errorf("the versions differ in %s", text.Count(count, "row"))
}

type projectionsSwitch struct {
	ledger.Switch `embed:""`
	cli.Remote    `embed:""`
}

func (c projectionsSwitch) Run(ctx context.Context) error {
	s, err := cli.RunJob[ledger.Switched](ctx, c.Remote, "/admin/projections/switch", c.Switch, "messages")
	if err != nil {
		return err
	}
	if s.Unreadable > 0 {
		fmt.Fprintf(os.Stderr, "Warning: %s cannot read the schema version of %s, and has no rows from them.\n",
			s.Active, text.Count(s.Unreadable, "kept message"))
	}
	return cli.Print(c.Output, s, func() { fmt.Printf("Readers now see %s.\n", s.Active) })
}
