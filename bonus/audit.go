package bonus

import (
	"context"
	"database/sql"
	"fmt"

	"example.com/bonuslab/shared/ledger"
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

func (a accounts) audit(ctx context.Context, request Audit, progress web.Progress) (Audited, error) {
	var op operation.Operation
	if request.Repair {
		var err error
		op, err = request.Begin("repair", "extra grants and mismatched balances")
		if err != nil {
			return Audited{}, err
		}
	}
	var report Audited
	err := a.scan(ctx, progress, func(page []reviewed) error {
		for _, r := range page {
			report.add(r)
		}
		faulty := usersWhere(page, reviewed.hasProvenFault)
		if !request.Repair || len(faulty) == 0 {
			return nil
		}
		changed, err := a.repairAndRecord(ctx, faulty, op)
		if err != nil {
			return err
		}
		report.addRepairs(page, changed)
		return nil
	})
	return report, err
}

func (a accounts) repairAndRecord(ctx context.Context, users []string, op operation.Operation) ([]Account, error) {
	var changed []Account
	err := a.inTx(ctx, func(tx *sql.Tx) (err error) {
		changed, err = repair(ctx, tx, users, op.Reason)
		if err != nil || len(changed) == 0 {
			return err
		}
		return ledger.RecordOperation(ctx, tx, op)
	})
	return changed, err
}

// add counts an account, and what is wrong with it.
func (a *Audited) add(r reviewed) {
	a.Accounts++
	a.TotalBalance += r.storedBalance()
	if r.mismatched() {
		a.Mismatched++
		a.list(r, "mismatched",
			fmt.Sprintf("the stream gives %d at version %d, which is not what is stored", r.Balance, r.Version))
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
		a.Findings = append(a.Findings, Finding{UserID: r.UserID, Kind: kind, Detail: detail})
	}
}

// addRepairs takes the changes to a page's accounts into the totals.
func (a *Audited) addRepairs(page []reviewed, changed []Account) {
	before := map[string]int64{}
	for _, r := range page {
		before[r.UserID] = r.storedBalance()
	}
	for _, account := range changed {
		a.Repaired++
		a.TotalBalance += account.Balance - before[account.UserID]
	}
}
