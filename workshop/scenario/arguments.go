package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/plugs"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// arguments are the stories about commands and events.
func arguments() []Scenario {
	return []Scenario{{
		Name:    "table-alone",
		Summary: "No receipts at all: only users_who_received_bonus guards the event.",
		Lesson:  "The table alone stops both repeats, because the event names a fact that happens once.",
		Story:   []Cast{eventLane("event, table only", plugs.TableAlone)},
		Steps: []Step{
			step("A user registers, and the bus delivers twice.",
				under(stack.Bonus, process.LoseAck, register), settle, showBalances),
			step("The event is sent again under a fresh id.",
				resendWithNewID, settle, showBalances),
		},
	}, {
		Name:    "two-real-grants",
		Summary: "The same table guards the command, and a second grant is really meant.",
		Lesson: "The goodwill grant is swallowed: to the receiver it looks like a repeat. " +
			"A command is safe only if it says why.",
		Story: []Cast{cast("command, with the table", variant.Command, plugs.TableOnCommand)},
		Steps: []Step{
			step("A user registers, and the bus delivers twice. The table stops the repeat.",
				under(stack.Bonus, process.LoseAck, register), settle, showBalances),
			step("Support sends 50 more, as an apology.",
				sendGoodwill, settle, showBalances),
		},
	}, {
		Name:    "audit-and-repair",
		Summary: "Commands grant twice, a user spends, and an audit repairs what it can prove.",
		Lesson: "Ann's two grants name one message, which is proof, so her debt is now on record. " +
			"Ben's name two, and no record says whether both were meant.",
		Question: Question{
			Ask: "Ann and Ben are both paid twice. Whose extra 50 can the audit take back?",
			Choices: []Choice{
				{Name: "both", Text: "both"},
				{Name: "Ann", Text: "only Ann's"},
				{Name: "Ben", Text: "only Ben's"},
				{Name: "none", Text: "neither"},
			},
			answer: whoWasRepaired,
		},
		Story: []Cast{cast("command", variant.Command, "")},
		Steps: []Step{
			step("Ann's command is delivered twice.",
				under(stack.Bonus, process.LoseAck, register), settle),
			step("Ben's is sent again under a fresh id.",
				register, settle, resendWithNewID, settle, showBalances),
			step("Ann spends 80.",
				spend(80), showBalances),
			step("An audit looks for double grants.",
				audit(false)),
			step("A repair takes back what the audit has proved. Ann tries to spend 1 more.",
				audit(true), spend(1), showAccounts),
		},
	}}
}

// Plugs are the code that stories put into the real services.
func Plugs() map[string]process.Plug { return plugs.All() }

func sendGoodwill(p *Play, _ context.Context) error {
	p.mean(p.lastUser(), 50)
	return p.SendNew(events.BonusGrantType, 1, events.BonusGrant{UserID: p.lastUser(), Amount: 50})
}

// spend has the first user try to.
func spend(amount int64) action {
	return orRefusal("the balance is too low", func(p *Play, ctx context.Context) error {
		user := p.people()[0]
		p.Request(stack.Person, stack.Bonus, fmt.Sprint("spend ", amount, " of ", user.name, "'s"))
		if _, err := p.Spend(ctx, stack.Bonus, user.id, events.NewID(), amount); err != nil {
			return err
		}
		p.mean(user.id, -amount)
		return nil
	})
}

// showAccounts notes each user's entries.
func showAccounts(p *Play, ctx context.Context) error {
	accounts, err := p.Accounts(ctx)
	table := process.Table{Columns: []string{"user", "the account's entries", "balance"}}
	for _, a := range accounts {
		var entries []string
		var balance int64
		for _, e := range a.Entries {
			entries = append(entries, fmt.Sprintf("%+d %s", e.Amount, e.Type))
			balance += e.Amount
		}
		table.Rows = append(table.Rows, []string{a.Name, strings.Join(entries, ", "), fmt.Sprint(balance)})
	}
	p.show(stack.Bonus, "its database holds", table)
	return err
}

func whoWasRepaired(p *Play, ctx context.Context) (Answer, error) {
	accounts, err := p.Accounts(ctx)
	var repaired []string
	for _, a := range accounts {
		if slices.ContainsFunc(a.Entries, func(e AccountEntry) bool { return e.Type == "reversed" }) {
			repaired = append(repaired, a.Name)
		}
	}
	switch len(repaired) {
	case 0:
		return Answer{Choice: "none", Why: "The repair has taken nothing back."}, err
	case 1:
		return Answer{Choice: repaired[0], Why: "The repair has taken back only " + repaired[0] + "'s extra 50."}, err
	}
	return Answer{Choice: "both", Why: "The repair has taken back both."}, err
}

func audit(repair bool) action {
	return func(p *Play, ctx context.Context) error {
		command := "audit"
		if repair {
			command += " --repair"
		}
		p.Request(stack.Person, stack.Bonus, command)

		report, err := p.Audit(ctx, repair)
		p.reply(fmt.Sprintf("%d proved to be paid twice, %d suspected, %d repaired",
			report.OverGranted, report.Suspect, report.Repaired))
		return err
	}
}
