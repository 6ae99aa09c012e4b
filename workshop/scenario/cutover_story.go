package scenario

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

const (
	support = "/support" // the source of the apology
	apology = 20
)

// cutoverStory starts on the variant with no receipts. Each later message is new,
// so the receipts that come with the move stop nothing: the table does it all.
func cutoverStory() Scenario {
	lane := cast("from commands to events", variant.Command, "")
	lane.Sources = []string{events.RegistrationSource, support}
	return Scenario{
		Name:    "cutover",
		Summary: "A shop moves from commands to events, in five steps. Each user is owed one welcome bonus of 50.",
		Lesson: "The table is filled before any event is read, " +
			"so an event for everyone pays only those who were missed. " +
			"The move takes nothing back: Cy's extra 50 is left to audit --repair.",
		Question: Question{
			Ask: "The move sends an event for every earlier user. Whom do those events pay?",
			Choices: []Choice{
				{Name: "all", Text: "everyone"},
				{Name: "missed", Text: "only Ben"},
				{Name: "none", Text: "nobody"},
			},
			answer: whomTheMovePaid,
		},
		Story: []Cast{lane},
		Steps: []Step{
			step("Ann is paid. Ben's command is lost, and support gives him 20. Cy's is delivered twice.",
				registerNext, under(stack.Registration, process.Lose, registerNext), apologise,
				under(stack.Bonus, process.LoseAck, registerNext), showWelcomes),
			step("Move 1/5: bonus restarts, ready for events but still reading commands. Dee registers.",
				noteWelcomes, serveEvents(stack.Bonus, variant.Command), registerNext),
			step("Move 2/5: bonus fills its table of paid users from the accounts.",
				cutover(true), cutover(false), showPaidUsers),
			step("Move 3/5: registration restarts, and now sends events. Eve registers.",
				serveEvents(stack.Registration, variant.Command), registerNext),
			step("Move 4/5: registration sends an event for each earlier user.",
				announce, showPaidUsers),
			step("Move 5/5: both services restart as plain event services.",
				serveEvents(stack.Registration, ""), serveEvents(stack.Bonus, "")),
			step("An audit looks for double grants, and each account is checked.",
				audit(false), showVerdicts),
		},
	}
}

func registerNext(p *Play, ctx context.Context) error {
	return inTurn(register, settle)(p, ctx)
}

// apologise has support send a command. It is a real grant, and no welcome bonus.
func apologise(p *Play, ctx context.Context) error {
	p.mean(p.lastUser(), apology)
	data := events.BonusGrant{UserID: p.lastUser(), Amount: apology}
	command, err := events.New(support, events.BonusGrantType, 1, data)
	if err != nil {
		return err
	}

	p.Note(stack.Person, fmt.Sprintf("as support, give %s %d as an apology", p.nameOf(p.lastUser()), apology))
	if err := p.Send(command); err != nil {
		return err
	}
	return p.Settle(ctx)
}

func serveEvents(service string, from variant.Variant) action {
	return func(p *Play, ctx context.Context) error {
		command := "restart: serve --variant event"
		if from != "" {
			command += " --from " + string(from)
		}
		p.Request(stack.Person, service, command)

		onlyWelcome := func(spec *process.Spec) { spec.Consumers = []string{welcome} }
		return p.Start(ctx, service, stack.OnEvents(from), onlyWelcome)
	}
}

func cutover(dryRun bool) action {
	return func(p *Play, ctx context.Context) error {
		command := "cutover"
		if dryRun {
			command += " --dry-run"
		}
		p.Request(stack.Person, stack.Bonus, command)

		users, err := p.Cutover(ctx, dryRun)
		if err != nil {
			return err
		}

		if dryRun { // a user of whom bonus has heard nothing is not counted: it knows Ben from the apology
			p.reply(fmt.Sprintf("of the users it knows: %d paid, %d unpaid, %d paid twice",
				users.Paid, users.Unpaid, users.PaidTwice))
		} else {
			p.reply(fmt.Sprintf("%d users are in the table; events are now read", users.Paid+users.PaidTwice))
		}
		return nil
	}
}

func announce(p *Play, ctx context.Context) error {
	p.Request(stack.Person, stack.Registration, "announce --all")
	result, err := p.Announce(ctx, 0, nil)
	if err != nil {
		return err
	}
	if err := p.Settle(ctx); err != nil {
		return err
	}

	said := fmt.Sprintf("%d of %d users had no event, and now have one", result.Announced, result.Users)
	p.Request(stack.Registration, stack.Person, said)
	return nil
}
