package scenario

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// Play is a scenario under way on one stack, or free play. The terminal and the lab both use it.
// One goroutine plays it, and any may judge it meanwhile.
type Play struct {
	*stack.Stack
	Cast     Cast
	scenario Scenario
	began    int // the journal's latest number then

	// For some stories.
	receiver   *receiver
	beforeMove map[string]int // by user: the welcome grants before a cutover
	restore    func()

	// For free play.
	ownMessage []byte       // nil unless the latest message was written by hand
	losses     atomic.Int64 // how many messages have been lost once the armed loss has happened

	mu       sync.Mutex
	users    []person
	stepEnds []int   // the journal's latest number after each step
	answer   *Answer // nil until the last step is done
}

// person is a user of a play.
type person struct {
	id, name   string
	due, spent int64 // what is meant to be granted, and what has been spent
}

var names = []string{"Ann", "Ben", "Cy", "Dee", "Eve", "Fay", "Gus", "Hal", "Ida", "Jo"}

// Begin plays no step yet. The caller ends the play.
func (s Scenario) Begin(on *stack.Stack, cast Cast) *Play {
	_, latest := on.Since(0)
	return &Play{Stack: on, Cast: cast, scenario: s, began: latest}
}

// Next plays one step. After the last, the scenario's question has its answer.
func (p *Play) Next(ctx context.Context) error {
	if err := p.scenario.Steps[len(p.stepEnds)].Do(p, ctx); err != nil {
		return err
	}
	_, latest := p.Since(0)
	p.mu.Lock()
	p.stepEnds = append(p.stepEnds, latest)
	p.mu.Unlock()
	if len(p.stepEnds) < len(p.scenario.Steps) || p.scenario.Question.answer == nil {
		return nil
	}

	answer, err := p.scenario.Question.answer(p, ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = &answer
	return err
}

// people are the users so far, in the order in which they came.
func (p *Play) people() []person {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.users)
}

func (p *Play) ids() (ids []string) {
	for _, user := range p.people() {
		ids = append(ids, user.id)
	}
	return ids
}

func (p *Play) nextName() string {
	if count := len(p.people()); count >= len(names) {
		return fmt.Sprint("User ", count+1)
	}
	return names[len(p.people())]
}

// nameOf falls back on the end of the id.
func (p *Play) nameOf(id string) string {
	for _, user := range p.people() {
		if user.id == id {
			return user.name
		}
	}
	return narrate.ShortID(id)
}

// admit notes a user who is owed the welcome bonus, unless that user is known, or can be none.
func (p *Play) admit(id string) {
	name := p.nextName()
	if uuid.Validate(id) != nil || slices.Contains(p.ids(), id) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users = append(p.users, person{id: id, name: name, due: bonus.WelcomeBonus})
}

// mean notes a goodwill grant or, with a negative amount, a spend.
func (p *Play) mean(id string, amount int64) {
	i := slices.Index(p.ids(), id)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users[i].due += max(amount, 0)
	p.users[i].spent += max(-amount, 0)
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
	user, err := p.RegisterAs(ctx, p.nextName())
	p.admit(user)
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

func (p *Play) lastUser() string {
	ids := p.ids()
	return ids[len(ids)-1]
}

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

// reply notes what the bonus service said to the person.
func (p *Play) reply(said string) { p.Request(stack.Bonus, stack.Person, said) }

// show notes rows that an actor has.
func (p *Play) show(actor, caption string, table process.Table) {
	p.Add(process.Observation{Kind: process.Noted, From: actor, Text: caption, Table: &table})
}

func showBalances(p *Play, ctx context.Context) error {
	var balances []string
	for _, user := range p.people() {
		balance, err := p.Balance(ctx, user.id)
		if err != nil {
			return err
		}
		balances = append(balances, fmt.Sprint(user.name, " has ", balance))
	}
	p.reply(strings.Join(balances, ", and "))
	return nil
}

func showParked(p *Play, ctx context.Context) error {
	parked, err := p.Parked(ctx)
	p.reply(text.Count(len(parked), "item") + " parked")
	return err
}

// inAReplay says what became of the messages with a decision.
var inAReplay = map[ledger.Decision]string{
	ledger.Recorded:       "handled",
	ledger.Suppressed:     "skipped for having a receipt",
	ledger.AlreadyPresent: "found done by the handler",
}

func replayAll(consumer string, dryRun bool) action {
	return func(p *Play, ctx context.Context) error {
		command := "replay all kept messages into " + consumer
		if dryRun {
			command += ", as a dry run"
		}
		p.Request(stack.Person, stack.Bonus, command)

		replayed, err := p.Replay(ctx, ledger.Replay{Consumer: consumer, All: true, DryRun: dryRun})
		for _, decision := range slices.Sorted(maps.Keys(replayed.Decisions)) {
			p.reply(text.Count(replayed.Decisions[decision], "message") + " " + cmp.Or(inAReplay[decision], "parked"))
		}
		return err
	}
}

// orRefusal notes a refusal in the story's words, and returns any other error.
func orRefusal(says string, do action) action {
	return func(p *Play, ctx context.Context) error {
		err := do(p, ctx)
		if web.HasStatus(err, http.StatusConflict) {
			p.reply("refused: " + says)
			return nil
		}
		return err
	}
}
