package scenario

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Play is a scenario under way on one stack.
type Play struct {
	*stack.Stack
	Users    []string
	receiver *receiver
	extra    sync.Map // by user: what is meant beyond the welcome bonus

	beforeMove map[string]int // by user: the welcome grants before a cutover
}

// Meant is the balance that a user has if nothing is lost or doubled.
func (p *Play) Meant(user string) int64 {
	stored, _ := p.extra.Load(user)
	extra, _ := stored.(int64)
	return bonus.WelcomeBonus + extra
}

// mean notes a goodwill grant or, with a negative amount, a spend.
func (p *Play) mean(user string, amount int64) {
	p.extra.Store(user, p.Meant(user)-bonus.WelcomeBonus+amount)
}

// End releases what the steps have opened.
func (p *Play) End() {
	if p.receiver != nil {
		p.receiver.Close()
	}
}

type action = func(*Play, context.Context) error

// step ends once all that it has caused is in the journal.
func step(say string, actions ...action) Step {
	return Step{Say: say, Do: func(p *Play, ctx context.Context) error {
		defer p.Flush()
		return inTurn(actions...)(p, ctx)
	}}
}

func inTurn(actions ...action) action {
	return func(p *Play, ctx context.Context) error {
		for _, do := range actions {
			if err := do(p, ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

func register(p *Play, ctx context.Context) error {
	user, err := p.Register(ctx)
	p.Users = append(p.Users, user)
	return err
}

func settle(p *Play, ctx context.Context) error { return p.Settle(ctx) }

// awaitAcks waits until something was published and the bus has every ack. Unlike settle, it asks no service.
func awaitAcks(p *Play, ctx context.Context) error {
	return stack.Until(ctx, "the bus had the ack", func() (bool, error) {
		progress, err := p.Bus.Progress(ctx, stack.Bonus, p.Topic())
		return progress.Head > 0 && progress.Backlog == 0, err
	})
}

func (p *Play) lastUser() string { return p.Users[len(p.Users)-1] }

func resendWithNewID(p *Play, ctx context.Context) error { return p.ResendWithNewID(ctx, p.lastUser()) }

// under does something with a fault armed, and fails unless the fault fires.
func under(name string, fault process.Fault, do action, skip ...int) action {
	return func(p *Play, ctx context.Context) error {
		fired, err := p.Arm(name, fault, skip...)
		if err != nil {
			return err
		}
		if err := do(p, ctx); err != nil {
			return err
		}
		return fired(ctx)
	}
}

func kill(name string) action {
	return func(p *Play, _ context.Context) error {
		if !p.Kill(name) {
			return fmt.Errorf("%s was not there to be killed", name)
		}
		return nil
	}
}

func start(name string, edits ...func(*process.Spec)) action {
	return func(p *Play, ctx context.Context) error { return p.Start(ctx, name, edits...) }
}

func enable(consumers ...string) action {
	return start(stack.Bonus, func(s *process.Spec) { s.Consumers = consumers })
}

// answer notes what the bonus service said to the person.
func (p *Play) answer(said string) { p.Request(stack.Bonus, stack.Person, said) }

// show notes rows that an actor has.
func (p *Play) show(actor, caption string, table process.Table) {
	p.Add(process.Observation{Kind: process.Noted, From: actor, Text: caption, Table: &table})
}

func showBalances(p *Play, ctx context.Context) error {
	var balances []string
	for _, user := range p.Users {
		balance, err := p.Balance(ctx, user)
		if err != nil {
			return err
		}
		balances = append(balances, fmt.Sprint(balance))
	}
	p.answer("balance: " + strings.Join(balances, " and "))
	return nil
}

func (p *Play) wrongUsers(ctx context.Context) (count int64, _ error) {
	for _, user := range p.Users {
		balance, err := p.Balance(ctx, user)
		if err != nil {
			return 0, err
		}
		if balance != p.Meant(user) {
			count++
		}
	}
	return count, nil
}

func showParked(p *Play, ctx context.Context) error {
	parked, err := p.Parked(ctx)
	p.answer(text.Count(len(parked), "item") + " parked")
	return err
}

func replayAll(consumer string, dryRun bool) action {
	return func(p *Play, ctx context.Context) error {
		command := "replay --consumer " + consumer + " --all"
		if dryRun {
			command += " --dry-run"
		}
		p.Request(stack.Person, stack.Bonus, command)

		replayed, err := p.Replay(ctx, ledger.Replay{Consumer: consumer, All: true, DryRun: dryRun})
		for _, decision := range slices.Sorted(maps.Keys(replayed.Decisions)) {
			p.answer(fmt.Sprintf("%d × %s", replayed.Decisions[decision], decision))
		}
		return p.orRefusal(err)
	}
}

// orRefusal notes a refusal, which is part of a story, and returns any other error.
func (p *Play) orRefusal(err error) error {
	if web.HasStatus(err, http.StatusConflict) {
		p.answer(err.Error())
		return nil
	}
	return err
}
