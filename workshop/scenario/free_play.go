package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

var services = []string{stack.Registration, stack.Bonus}

// Click does one thing of free play. It lets the one before take effect first, so that all lanes see the same order.
func (p *Play) Click(ctx context.Context, action, argument string) error {
	if err := p.awaitArrivals(ctx); err != nil {
		return err
	}

	switch {
	case action == "register":
		return p.registerIfUp(ctx)
	case action == "redeliver":
		return p.redeliver(ctx)
	case action == "lose":
		return p.armLoss()
	case action == "resend":
		if err := p.need(stack.Registration); err != nil {
			return err
		}
		return p.Resend(ctx, "")
	case action == "new-id":
		return p.resendLatest(ctx)
	case action == "kill":
		return p.killAt(ctx, process.Fault(argument))
	case action == "send":
		return p.sendOwn([]byte(argument))
	case action == "stop" && slices.Contains(services, argument):
		p.end(argument, p.Stop)
		return nil
	case action == "start" && slices.Contains(services, argument):
		if p.Up(argument) {
			return nil
		}
		return p.Start(ctx, argument)
	}
	return fmt.Errorf("no action %s", text.Quote(action+" "+argument))
}

func (p *Play) need(services ...string) error {
	for _, service := range services {
		if !p.Up(service) {
			return fmt.Errorf("%s is down; start it first", service)
		}
	}
	return nil
}

// awaitArrivals waits until no message is on its way, unless a service is down and so none can arrive.
func (p *Play) awaitArrivals(ctx context.Context) error {
	return stack.Until(ctx, "every message was acked; does the handler hang?", func() (bool, error) {
		moving, err := p.inTransit(ctx)
		if err != nil {
			return false, err
		}
		return len(moving.outbox)+len(moving.bus) == 0 || p.need(services...) != nil, nil
	})
}

// armLoss tells nothing: the journal hears of a fault when it strikes.
func (p *Play) armLoss() error {
	if err := p.need(stack.Registration); err != nil {
		return err
	}
	p.losses.Store(int64(p.Fired(process.Lose)) + 1)
	return p.Order(stack.Registration, process.Order{Arm: process.Lose})
}

// LossArmed says that the next message will be lost.
func (p *Play) LossArmed() bool { return p.losses.Load() > int64(p.Fired(process.Lose)) }

// end stops or kills a service. An armed loss ends with registration's process.
func (p *Play) end(service string, how func(string) bool) {
	how(service)
	if service == stack.Registration {
		p.losses.Store(0)
	}
}

func (p *Play) registerIfUp(ctx context.Context) error {
	if err := p.need(stack.Registration); err != nil {
		return err
	}
	p.ownMessage = nil
	return register(p, ctx)
}

// sendOwn publishes any bytes. A user whom they name is owed the welcome bonus.
func (p *Play) sendOwn(payload []byte) error {
	p.ownMessage = append([]byte{}, payload...)
	defer p.admit(narrate.AboutMessage(payload).User)
	return p.Publish(p.Topic(), payload)
}

// haveMessage registers a user if nothing has been sent, and lets that arrive.
func (p *Play) haveMessage(ctx context.Context) error {
	if p.ownMessage != nil || len(p.people()) > 0 {
		return nil
	}
	if err := p.registerIfUp(ctx); err != nil {
		return err
	}
	return p.awaitArrivals(ctx)
}

// resendLatest sends the latest message again, under a new id.
func (p *Play) resendLatest(ctx context.Context) error {
	if err := p.haveMessage(ctx); err != nil {
		return err
	}
	if p.ownMessage == nil {
		return resendWithNewID(p, ctx)
	}

	e, err := events.Parse(p.ownMessage)
	if err != nil {
		return fmt.Errorf("your message cannot get a new id: %w", err)
	}
	e.ID = events.NewID()
	payload, err := e.Marshal()
	if err != nil {
		return err
	}
	return p.Publish(p.Topic(), payload)
}

// redeliver makes the bus forget its last ack.
func (p *Play) redeliver(ctx context.Context) error {
	if err := p.haveMessage(ctx); err != nil {
		return err
	}
	db, err := p.DB(ctx, stack.BusDatabase)
	if err != nil {
		return err
	}

	at := time.Now() // before the delivery that it causes
	forgot, err := postgres.Changed(ctx, db, `
		UPDATE bus_offsets SET acked = acked - 1 WHERE acked > 0 AND topic = $1
		RETURNING pg_notify('bus', topic)`, p.Topic())
	if err != nil {
		return err
	}
	if !forgot {
		return errors.New("there is nothing to deliver again: the bus holds no message that has been acked")
	}
	p.Add(process.Observation{Kind: process.Fired, At: at, From: "bus", Text: "forgets the last ack"})
	return nil
}

// serviceAt names the service that has each point at which the page can kill.
var serviceAt = map[process.Fault]string{
	process.BeforeCommit: stack.Bonus,
	process.BeforeAck:    stack.Bonus,
	process.AfterPublish: stack.Registration,
}

// killAt registers a user, and kills the service that reaches the point.
func (p *Play) killAt(ctx context.Context, point process.Fault) error {
	service, known := serviceAt[point]
	if !known {
		return fmt.Errorf("no point %s", text.Quote(string(point)))
	}
	if err := p.need(services...); err != nil {
		return err
	}
	if p.LossArmed() {
		return errors.New("the next message is to be lost, so it would never reach that point; register a user first")
	}

	reached, err := p.Arm(service, point)
	if err != nil {
		return err
	}
	defer p.end(service, p.Kill)
	if err := p.registerIfUp(ctx); err != nil {
		return err
	}
	return reached(ctx)
}
