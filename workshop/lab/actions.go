package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// request is a click.
type request struct {
	Action     string            `json:"action"`
	Argument   string            `json:"argument"`
	Prediction map[string]string `json:"prediction"`
}

func (l *lab) do(ctx context.Context, r request) error {
	switch r.Action {
	case "reset":
		return l.replaceLanes(ctx, "", scenario.Scenario{}.Casts())
	case "choose":
		s, err := scenario.Find(r.Argument)
		if err != nil {
			return err
		}
		return l.replaceLanes(ctx, s.Name, s.Casts())
	case "step", "play":
		return l.advance(ctx, r)
	}
	b := l.look()
	if b.Scenario != "" {
		return errors.New("a scenario has the lanes; leave it to play freely")
	}
	return inAll(b.lanes, func(lane *lane) error { return lane.do(ctx, r) })
}

func (l *lane) do(ctx context.Context, r request) error {
	services := []string{stack.Registration, stack.Bonus}
	switch {
	case r.Action == "register":
		return l.register(ctx)
	case r.Action == "redeliver":
		return l.redeliver(ctx)
	case r.Action == "lose":
		l.Note(stack.Registration, "will lose its next message")
		return l.Order(stack.Registration, process.Order{Arm: process.Lose})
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
		l.Stop(r.Argument)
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

func (l *lane) register(ctx context.Context) error {
	if err := l.need(stack.Registration); err != nil {
		return err
	}
	user, err := l.Register(ctx)
	if err == nil {
		l.Users = append(l.Users, user)
	}
	return err
}

// haveUser registers a user if there is none, and lets what is under way arrive.
func (l *lane) haveUser(ctx context.Context) error {
	if len(l.Users) == 0 {
		if err := l.register(ctx); err != nil {
			return err
		}
	}
	if l.need(stack.Registration, stack.Bonus) == nil {
		return l.Settle(ctx)
	}
	return nil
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
	l.Add(process.Observation{Kind: process.Fired, From: "bus", Text: "forgets the last ack"})
	return postgres.Exec(ctx, db, `UPDATE bus_offsets SET acked = acked - 1 WHERE acked > 0 RETURNING pg_notify('bus', topic)`)
}

// killAt registers a user, and kills the service that reaches the point.
func (l *lane) killAt(ctx context.Context, point process.Fault) error {
	service, known := map[process.Fault]string{
		process.BeforeCommit: stack.Bonus, process.BeforeAck: stack.Bonus, process.AfterPublish: stack.Registration,
	}[point]
	if !known {
		return fmt.Errorf("no point %s", text.Quote(string(point)))
	}
	if err := l.need(stack.Registration, stack.Bonus); err != nil {
		return err
	}
	if err := l.Settle(ctx); err != nil {
		return err
	}
	// A message that is to be lost would never reach the point.
	if err := l.Order(stack.Registration, process.Order{Disarm: process.Lose}); err != nil {
		return err
	}
	reached, err := l.Arm(service, point)
	if err != nil {
		return err
	}
	defer l.Kill(service)
	if err := l.register(ctx); err != nil {
		return err
	}
	return reached(ctx)
}
