package main

import (
	"context"
	"errors"
	"fmt"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/operation"
)

type audit struct {
	Repair     bool   `help:"Reverse each proven extra grant, and correct mismatched balances."`
	Reason     string `placeholder:"TEXT" help:"With --repair: why. It is stored with each reversal."`
	By         string `default:"${user}" placeholder:"NAME" help:"Who asks (default: your user name)."`
	cli.Remote `embed:""`
}

func (c audit) Validate() error {
	if c.Repair && c.Reason == "" {
		return errors.New("--repair needs --reason")
	}
	return nil
}

func (c audit) Run(ctx context.Context) error {
	request := bonus.Audit{Repair: c.Repair, Request: operation.Request{Reason: c.Reason, By: c.By}}
	r, err := cli.RunJob[bonus.Audited](ctx, c.Remote, "/admin/audit", request, "accounts")
	if err != nil {
		return err
	}
	err = cli.Print(c.Output, r, func() {
		cli.Row("accounts|total balance|over granted|suspect|mismatched|repaired",
			r.Accounts, r.TotalBalance, r.OverGranted, r.Suspect, r.Mismatched, r.Repaired)
		if len(r.Findings) > 0 {
			fmt.Println()
			cli.Table("account|finding|detail", r.Findings, func(f bonus.Finding) []string { return []string{f.UserID, f.Kind, f.Detail} })
			cli.More(r.OverGranted + r.Suspect + r.Mismatched - int64(len(r.Findings)))
		}
	})
	switch {
	case err != nil:
		return err
	case r.OverGranted+r.Mismatched > 0 && !c.Repair:
		return errors.New("the audit found faults; bonus audit --repair --reason TEXT mends the proven ones")
	case r.Suspect > 0:
		return errors.New("only a person can say whether the suspects' commands were all meant; see bonus evidence --user ID")
	}
	return nil
}
