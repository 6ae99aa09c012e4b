package scenario

import (
	"context"
	"fmt"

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
		Users:   1,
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
		Users: 1,
		Extra: 50,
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
		Lesson: "The first user's debt is now on record. " +
			"The second keeps 50 too many, because no record says whether that was meant.",
		Users: 2,
		Extra: -80,
		Story: []Cast{cast("command", variant.Command, "")},
		Steps: []Step{
			step("One user's command is delivered twice.",
				under(stack.Bonus, process.LoseAck, register), settle),
			step("Another's is sent again under a fresh id.",
				register, settle, resendWithNewID, settle, showBalances),
			step("The first user spends 80.",
				spend(80), showBalances),
			step("The audit proves one double grant, and can only suspect the other.",
				audit(false)),
			step("The repair reverses the proven one. Spending is refused until the debt is covered.",
				audit(true), showBalances, spend(1)),
		},
	}}
}

// Plugs are the code that stories put into the real services.
func Plugs() map[string]process.Plug { return plugs.All() }

func sendGoodwill(p *Play, _ context.Context) error {
	p.mean(p.lastUser(), 50)
	return p.SendNew(events.BonusGrantType, 1, events.BonusGrant{UserID: p.lastUser(), Amount: 50})
}

func spend(amount int64) action {
	return func(p *Play, ctx context.Context) error {
		p.Request(stack.Person, stack.Bonus, fmt.Sprint("spend ", amount))
		if _, err := p.Spend(ctx, stack.Bonus, p.Users[0], events.NewID(), amount); err != nil {
			return p.orRefusal(err)
		}
		p.mean(p.Users[0], -amount)
		return nil
	}
}

func audit(repair bool) action {
	return func(p *Play, ctx context.Context) error {
		command := "audit"
		if repair {
			command += " --repair"
		}
		p.Request(stack.Person, stack.Bonus, command)

		report, err := p.Audit(ctx, repair)
		p.answer(fmt.Sprintf("%d over-granted, %d suspect, %d repaired",
			report.OverGranted, report.Suspect, report.Repaired))
		return err
	}
}
