package scenario

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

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
}

// End releases what the steps have opened.
func (p *Play) End() {
	if p.receiver != nil {
		p.receiver.Close()
	}
}

type action = func(*Play, context.Context) error

func step(say string, actions ...action) Step { return Step{say, inTurn(actions...)} }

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

func (p *Play) lastUser() string { return p.Users[len(p.Users)-1] }

func resendWithNewID(p *Play, ctx context.Context) error { return p.ResendWithNewID(ctx, p.lastUser()) }

// under does something with a fault armed, and fails unless the fault fires.
func under(name string, fault process.Fault, do action, skip ...int) action {
	return func(p *Play, ctx context.Context) error {
		fired, err := p.Arm(name, fault, skip...)
		if err == nil {
			err = do(p, ctx)
		}
		if err != nil {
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
		if balance != bonus.WelcomeBonus {
			count++
		}
	}
	return count, nil
}

func showParked(p *Play, ctx context.Context) error {
	parked, err := p.Parked(ctx)
	p.answer(text.Count(len(parked), "item") + " parked")
	for _, item := range parked {
		p.answer(item.Reason)
	}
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
