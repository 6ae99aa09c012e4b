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

func (a accounts) audit(ctx context.Context, request Audit, progress web.Progress) (report Audited, err error) {
	var op operation.Operation
	if request.Repair {
		if op, err = request.Begin("repair", "extra grants and mismatched balances"); err != nil {
			return report, err
		}
	}
	err = a.scan(ctx, progress, func(page []reviewed) error {
		var provable []string
		for _, r := range page {
			if report.add(r) && request.Repair {
				provable = append(provable, r.UserID)
			}
		}
		if len(provable) == 0 {
			return nil
		}
		var changed []Account
		err := a.inTx(ctx, func(tx *sql.Tx) (err error) {
			if changed, err = repair(ctx, tx, provable, op.Reason); err != nil || len(changed) == 0 {
				return err
			}
			return ledger.RecordOperation(ctx, tx, op)
		})
		report.repaired(page, changed)
		return err
	})
	return report, err
}

// add counts an account, and reports whether it has a fault that is proven.
func (a *Audited) add(r reviewed) bool {
	found := func(count *int64, kind, detail string) {
		if *count++; len(a.Findings) < limits.Listed {
			a.Findings = append(a.Findings, Finding{r.UserID, kind, detail})
		}
	}
	a.Accounts++
	a.TotalBalance += r.storedBalance()
	if r.mismatched() {
		found(&a.Mismatched, "mismatched", fmt.Sprintf("the stream gives %d at version %d, which is not what is stored", r.Balance, r.Version))
	}
	if len(r.extra) > 0 {
		found(&a.OverGranted, "over_granted", fmt.Sprintf("%s, the first at version %d", text.Count(len(r.extra), "extra grant"), r.extra[0].Version))
	}
	if r.commands > 1 {
		found(&a.Suspect, "suspect", fmt.Sprintf("%d different commands; were all of them meant?", r.commands))
	}
	return r.mismatched() || len(r.extra) > 0
}

// repaired takes changes into the totals. Both lists are in the order of their ids.
func (a *Audited) repaired(page []reviewed, changed []Account) {
	for _, r := range page {
		if len(changed) > 0 && changed[0].UserID == r.UserID {
			a.Repaired++
			a.TotalBalance += changed[0].Balance - r.storedBalance()
			changed = changed[1:]
		}
	}
}

func (r reviewed) storedBalance() int64 {
	if r.stored == nil {
		return 0
	}
	return r.stored.Balance
}
