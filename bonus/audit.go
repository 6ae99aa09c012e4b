package bonus

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// Audit asks for every account to be checked, and perhaps repaired.
type Audit struct {
	Repair bool `json:"repair"`
	operation.Request
}

// Audited counts the accounts as they were found. TotalBalance is after any repair.
type Audited struct {
	Accounts     int64     `json:"accounts"`
	TotalBalance int64     `json:"total_balance"`
	OverGranted  int64     `json:"over_granted"`
	Suspect      int64     `json:"suspect"`
	Mismatched   int64     `json:"mismatched"`
	Repaired     int64     `json:"repaired"`
	Findings     []Finding `json:"findings,omitzero"` // the first limits.Listed
}

// Finding is one thing that is wrong with one account.
type Finding struct {
	UserID string `json:"user_id"`
	Kind   string `json:"kind"` // over_granted, suspect or mismatched
	Detail string `json:"detail"`
}

func (r routes) audit(ctx context.Context, request Audit, progress web.Progress) (Audited, error) {
	var op operation.Operation
	if request.Repair {
		var err error
		op, err = request.Begin("repair", "extra grants and mismatched balances")
		if err != nil {
			return Audited{}, err
		}
	}
	var report Audited
	err := reviewAll(ctx, r.db, progress, func(page []reviewed) error {
		for _, account := range page {
			report.add(account)
		}
		if !request.Repair {
			return nil
		}
		balances, err := repair(ctx, r.db, page, op)
		if err != nil {
			return err
		}
		report.addRepairs(page, balances)
		return nil
	})
	return report, err
}

// add counts an account, and what is wrong with it.
func (a *Audited) add(r reviewed) {
	a.Accounts++
	a.TotalBalance += storedBalance(r)
	if r.Fault != "" {
		a.Mismatched++
		a.list(r, "mismatched",
			fmt.Sprintf("the stream gives %d at version %d, which is not what is stored", r.State.Balance, r.State.Version))
	}
	if len(r.extra) > 0 {
		a.OverGranted++
		a.list(r, "over_granted",
			fmt.Sprintf("%s, the first at version %d", text.Count(len(r.extra), "extra grant"), r.extra[0].Version))
	}
	if r.commands > 1 {
		a.Suspect++
		a.list(r, "suspect", fmt.Sprintf("%d different commands; were all of them meant?", r.commands))
	}
}

func (a *Audited) list(r reviewed, kind, detail string) {
	if len(a.Findings) < limits.Listed {
		a.Findings = append(a.Findings, Finding{UserID: r.ID, Kind: kind, Detail: detail})
	}
}

// addRepairs takes the new balances of a page's accounts into the totals.
func (a *Audited) addRepairs(page []reviewed, balances map[string]int64) {
	for _, r := range page {
		if balance, repaired := balances[r.ID]; repaired {
			a.Repaired++
			a.TotalBalance += balance - storedBalance(r)
		}
	}
}

func storedBalance(r reviewed) int64 {
	if r.Stored == nil {
		return 0
	}
	return r.Stored.Balance
}
