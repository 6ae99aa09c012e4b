package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// request is a click.
type request struct {
	Action     string            `json:"action"`
	Argument   string            `json:"argument"`
	Prediction map[string]string `json:"prediction"`

	// AllLanes says that the page shows all four variants, so the room predicts all four.
	AllLanes bool `json:"all_lanes"`
	// Question comes from the page, since that shows the questions also where there is no room.
	Question room.Vote `json:"question"`
}

func (l *lab) do(ctx context.Context, r request) error {
	switch r.Action {
	case "reset":
		l.room.ClearVote()
		return l.replaceLanes(ctx, scenario.Scenario{})
	case "choose":
		s, err := scenario.Find(r.Argument)
		if err != nil {
			return err
		}
		l.room.ClearVote()
		if err := l.replaceLanes(ctx, s); err != nil {
			return err
		}
		return l.askForPredictions(r.AllLanes)
	case "predict", "show-lanes", "question", "answer", "leave-question", "no-vote", "attack", "fire":
		return l.doWithRoom(ctx, r)
	case "step", "play":
		return l.advance(ctx, r)
	case "yours":
		l.change(func(b *board) { b.Yours.On = r.Argument == "on" })
		return nil
	case "search":
		return l.requestSearch()
	}

	if l.look().Scenario != "" {
		return errors.New("a scenario has the lanes; leave it to play freely")
	}
	l.change(func(b *board) { b.Clicks = append(b.Clicks, r.Action) })
	return l.apply(ctx, func(ctx context.Context, lane *lane) error { return lane.do(ctx, r) })
}

var services = []string{stack.Registration, stack.Bonus}

// do lets the click before it take effect first, so that all lanes see the same order.
func (l *lane) do(ctx context.Context, r request) error {
	if err := l.settle(ctx); err != nil {
		return err
	}

	switch {
	case r.Action == "register":
		return l.register(ctx)
	case r.Action == "redeliver":
		return l.redeliver(ctx)
	case r.Action == "lose":
		return l.armLoss()
	case r.Action == "resend":
		if err := l.need(stack.Registration); err != nil {
			return err
		}
		return l.Resend(ctx, "")
	case r.Action == "new-id":
		if err := l.haveUser(ctx); err != nil {
			return err
		}
		return l.ResendWithNewID(ctx, l.Users[len(l.Users)-1])
	case r.Action == "kill":
		return l.killAt(ctx, process.Fault(r.Argument))
	case r.Action == "send":
		return l.Publish(l.Topic(), []byte(r.Argument))
	case r.Action == "stop" && slices.Contains(services, r.Argument):
		l.end(r.Argument, l.Stop)
		return nil
	case r.Action == "start" && slices.Contains(services, r.Argument):
		if l.Up(r.Argument) {
			return nil
		}
		return l.Start(ctx, r.Argument)
	}
	return fmt.Errorf("no action %s", text.Quote(r.Action+" "+r.Argument))
}

func (l *lane) need(services ...string) error {
	for _, service := range services {
		if !l.Up(service) {
			return fmt.Errorf("%s is down; start it first", service)
		}
	}
	return nil
}

// settle waits until no message is on its way, unless a service is down and so none can arrive.
func (l *lane) settle(ctx context.Context) error {
	return stack.Until(ctx, "every message was acked; does the handler hang?", func() (bool, error) {
		moving, err := l.inTransit(ctx)
		if err != nil {
			return false, err
		}
		return len(moving.outbox)+len(moving.bus) == 0 || l.need(services...) != nil, nil
	})
}

// armLoss tells nothing: the journal hears of a fault when it strikes.
func (l *lane) armLoss() error {
	if err := l.need(stack.Registration); err != nil {
		return err
	}
	l.losses.Store(int64(l.Fired(process.Lose)) + 1)
	return l.Order(stack.Registration, process.Order{Arm: process.Lose})
}

func (l *lane) lossArmed() bool { return l.losses.Load() > int64(l.Fired(process.Lose)) }

// end stops or kills a service. An armed loss ends with registration's process.
func (l *lane) end(service string, how func(string) bool) {
	how(service)
	if service == stack.Registration {
		l.losses.Store(0)
	}
}

func (l *lane) register(ctx context.Context) error {
	if err := l.need(stack.Registration); err != nil {
		return err
	}
	user, err := l.Register(ctx)
	if err != nil {
		return err
	}
	l.Users = append(l.Users, user)
	return nil
}

// haveUser registers a user if there is none, and lets what is under way arrive.
func (l *lane) haveUser(ctx context.Context) error {
	if len(l.Users) == 0 {
		if err := l.register(ctx); err != nil {
			return err
		}
	}
	return l.settle(ctx)
}

// redeliver makes the bus forget its last ack.
func (l *lane) redeliver(ctx context.Context) error {
	if err := l.haveUser(ctx); err != nil {
		return err
	}
	db, err := l.DB(ctx, stack.BusDatabase)
	if err != nil {
		return err
	}

	at := time.Now() // before the delivery that it causes
	forgot, err := postgres.Changed(ctx, db, `
		UPDATE bus_offsets SET acked = acked - 1 WHERE acked > 0
		RETURNING pg_notify('bus', topic)`)
	if err != nil {
		return err
	}
	if !forgot {
		return errors.New("there is nothing to deliver again: the bus holds no message that has been acked")
	}
	l.Add(process.Observation{Kind: process.Fired, At: at, From: "bus", Text: "forgets the last ack"})
	return nil
}

// serviceAt names the service that has each point at which the page can kill.
var serviceAt = map[process.Fault]string{
	process.BeforeCommit: stack.Bonus,
	process.BeforeAck:    stack.Bonus,
	process.AfterPublish: stack.Registration,
}

// killAt registers a user, and kills the service that reaches the point.
func (l *lane) killAt(ctx context.Context, point process.Fault) error {
	service, known := serviceAt[point]
	if !known {
		return fmt.Errorf("no point %s", text.Quote(string(point)))
	}
	if err := l.need(services...); err != nil {
		return err
	}
	if l.lossArmed() {
		return errors.New("the next message is to be lost, so it would never reach that point; register a user first")
	}

	reached, err := l.Arm(service, point)
	if err != nil {
		return err
	}
	defer l.end(service, l.Kill)
	if err := l.register(ctx); err != nil {
		return err
	}
	return reached(ctx)
}
