package scenario

import (
	"context"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// mendingStories are those in which a service gets over something by itself.
func mendingStories() []Scenario {
	restored := withLedger("event")
	restored.Shows = "putSpendBack"
	return []Scenario{{
		Name:    "handler-outage",
		Summary: "A faulty migration makes bonus's handler fail for a while.",
		Question: Question{
			Ask:     "Once the migration is undone, must a person do anything so that Ben gets his 50?",
			Choices: yesOrNo,
			answer:  neededAnOperator,
		},
		Lesson: "Most failures pass. So bonus keeps a failed message, and tries it again after ever longer pauses. " +
			"Only after about an hour would it ask for a person.",
		Story: []Cast{withLedger("event")},
		Steps: []Step{
			step("Ann registers, and is paid.",
				register, settle),
			step("The migration runs, and Ben registers. The handler fails. A second later, the migration is undone.",
				migrateBadly, register, watchAttempts, showBalances),
		},
	}, {
		Name:    "restore",
		Summary: "Bonus's database is restored from a backup that is older than a spend.",
		Question: Question{
			Ask:     "The backup says that Ann has 50. Can she spend them a second time?",
			Choices: yesOrNo,
			answer:  spentTwice,
		},
		Lesson: "A restored database has forgotten, but the bus has not. " +
			"So a service compares itself with the bus, and takes its own events back from there.",
		Story: []Cast{restored},
		Steps: []Step{
			step("Ann registers, and is paid. Bonus's database is backed up.",
				register, settle, backUp),
			step("Ann spends her 50.",
				spend(50), awaitSpendOnBus, showAccounts),
			step("The database is lost, and restored from the backup.",
				restoreBackup, showAccounts),
			step("Bonus starts again. Ann tries to spend 50.",
				start(stack.Bonus), awaitCatchUp, spend(50), showAccounts),
		},
	}}
}

func migrateBadly(p *Play, ctx context.Context) error {
	p.Add(process.Observation{Kind: process.Fired, From: stack.Bonus, Text: "a migration makes a table refuse new rows"})
	return p.alterPaidUsers(ctx, `ADD CONSTRAINT faulty_migration CHECK (false) NOT VALID`)
}

func undoMigration(p *Play, ctx context.Context) error {
	p.Note(stack.Bonus, "the migration is undone")
	return p.alterPaidUsers(ctx, `DROP CONSTRAINT faulty_migration`)
}

func (p *Play) alterPaidUsers(ctx context.Context, change string) error {
	db, err := p.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}
	return postgres.Exec(ctx, db, `ALTER TABLE users_who_received_bonus `+change)
}

// watchAttempts notes each failed attempt at the last user's message that it sees. The fourth ends the outage.
func watchAttempts(p *Play, ctx context.Context) error {
	table := process.Table{Columns: []string{"attempt", "the handler", "the next attempt"}}
	seen := 0
	err := stack.Until(ctx, "the handler had failed four times", func() (bool, error) {
		all, err := p.Evidence(ctx, p.lastUser())
		for _, e := range all {
			if e.Retry == nil || e.Retry.Failures <= seen {
				continue
			}
			seen = e.Retry.Failures
			pause := fmt.Sprintf("%.1f s after the message came", e.Retry.Next.Sub(e.Retry.Since).Seconds())
			table.Rows = append(table.Rows, []string{fmt.Sprint(seen), "fails", pause})
		}
		return seen >= 4, err
	})
	if err != nil {
		return err
	}
	p.Note(stack.Bonus, "its handler has failed; before the ack, it has stored the message for another try")
	if err := inTurn(undoMigration, settle)(p, ctx); err != nil {
		return err
	}

	balance, err := p.Balance(ctx, p.lastUser())
	table.Rows = append(table.Rows, []string{"the last", fmt.Sprint("grants ", balance), "none is needed"})
	p.Flush()
	p.show(stack.Bonus, "its attempts at "+p.nameOf(p.lastUser())+"'s message", table)
	return err
}

func neededAnOperator(p *Play, ctx context.Context) (Answer, error) {
	all, err := p.Evidence(ctx, p.lastUser())
	paidByItself := func(e ledger.Evidence) bool { return e.Decision == ledger.Recorded && e.Operation == nil }
	if !slices.ContainsFunc(all, paidByItself) {
		return Answer{Choice: yes, Why: "Ben's message has not been handled."}, err
	}
	why := "The handler has failed in step 2, but bonus has kept Ben's message. Its next attempt has paid him."
	return Answer{Choice: no, Why: why}, err
}

func backUp(p *Play, ctx context.Context) (err error) {
	p.Request(stack.Person, stack.Bonus, "back up the database")
	p.restore, err = p.Backup(ctx, stack.Bonus)
	return err
}

func restoreBackup(p *Play, _ context.Context) error {
	p.restore()
	return nil
}

func awaitSpendOnBus(p *Play, ctx context.Context) error {
	err := stack.Until(ctx, "the bus had the spend", func() (bool, error) {
		head, err := p.Bus.Head(ctx, events.BonusSpentType)
		return head > 0, err
	})
	p.Request(stack.Bonus, "bus", events.BonusSpentType)
	return err
}

func awaitCatchUp(p *Play, ctx context.Context) error {
	err := stack.Until(ctx, "bonus had caught up with the bus", func() (bool, error) {
		spends, err := rows[int64](ctx, p, stack.Bonus, `SELECT amount FROM account_events WHERE type = 'spent'`)
		if err != nil || len(spends) == 0 {
			return false, err
		}
		status, err := p.Status(ctx)
		return !status.Closed && !status.CatchingUp, err
	})
	if err != nil {
		return err
	}
	p.Request("bus", stack.Bonus, events.BonusSpentType)
	p.Add(process.Observation{Kind: process.Decided, From: stack.Bonus, Text: "lacks this spend, and puts it back"})
	return nil
}

func spentTwice(p *Play, _ context.Context) (Answer, error) {
	if p.people()[0].spent > 50 {
		return Answer{Choice: yes, Why: "Ann has spent 100, although she only ever had 50."}, nil
	}
	why := "The restore in step 3 has lost Ann's spend. Bonus has found it on the bus, and put it back before her request."
	return Answer{Choice: no, Why: why}, nil
}
