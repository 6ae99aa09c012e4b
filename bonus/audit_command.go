package bonus

import (
	"context"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/operation"
)

type auditCommand struct {
	Repair     bool   `help:"Reverse each proven extra grant, and correct mismatched balances."`
	Reason     string `placeholder:"TEXT" help:"With --repair: why. It is stored with each reversal."`
	By         string `default:"${user}" placeholder:"NAME" help:"Who asks (default: your user name)."`
	cli.Remote `embed:""`
}

func (c auditCommand) Validate() error {
	if c.Repair && c.Reason == "" {
		return errors.New("--repair needs --reason")
	}
	return nil
}

func (c auditCommand) Run(ctx context.Context) error {
	request := Audit{Repair: c.Repair, Request: operation.Request{Reason: c.Reason, By: c.By}}
	report, err := cli.RunJob[Audited](ctx, c.Remote, "/admin/audit", request, "accounts")
	if err != nil {
		return err
	}
	if err := cli.Print(c.Output, report, report.print); err != nil {
		return err
	}
	if report.OverGranted+report.Mismatched > 0 && !c.Repair {
		return errors.New("the audit found faults; bonus audit --repair --reason TEXT mends the proven ones")
	}
	if report.Suspect > 0 {
		return errors.New("only a person can say whether the suspects' commands were all meant; " +
			"see bonus evidence --user ID")
	}
	return nil
}

func (a *Audited) print() {
	cli.Row("accounts|total balance|over granted|suspect|mismatched|repaired",
		a.Accounts, a.TotalBalance, a.OverGranted, a.Suspect, a.Mismatched, a.Repaired)
	if len(a.Findings) == 0 {
		return
	}
	fmt.Println()
	cli.Table("account|finding|detail", a.Findings, func(f Finding) []string {
		return []string{f.UserID, f.Kind, f.Detail}
	})
	cli.More(a.OverGranted + a.Suspect + a.Mismatched - int64(len(a.Findings)))
}
