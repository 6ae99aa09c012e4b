package process

import (
	"context"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/tap"
)

var descriptions = map[Fault]string{
	BeforeCommit: "stops inside its transaction",
	AfterCommit:  "stops straight after its commit",
	BeforeAck:    "stops after its commit, before its ack",
	AfterPublish: "stops before marking the message sent",
	Zombie:       "hangs with the message and loses the bus",
	LoseAck:      "the ack is lost",
	Lose:         "a message vanishes on its way to the bus",
	Duplicate:    "publishes a batch twice",
	Reorder:      "publishes a batch backwards",
}

func (c *child) arm(fault Fault, skip []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.armed[fault] = skip
}

// fires takes one chance for a fault, and reports it if it strikes.
func (c *child) fires(fault Fault) bool { return c.firesAt(fault, nil) }

// firesAt is for a fault that strikes one message.
func (c *child) firesAt(fault Fault, payload []byte) bool {
	if !c.takeChance(fault) {
		return false
	}
	c.report(Observation{Kind: Fired, Fault: fault, Text: descriptions[fault], About: narrate.AboutMessage(payload)})
	return true
}

// takeChance counts down the chances that an armed fault lets pass.
func (c *child) takeChance(fault Fault) (strikes bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	skip := c.armed[fault]
	if len(skip) == 0 {
		return false
	}
	if skip[0] > 0 {
		skip[0]--
		return false
	}
	c.armed[fault] = skip[1:]
	return true
}

func (c *child) hangAt(point Fault) {
	if c.fires(point) {
		<-c.wake
	}
}

// commit offers the faults a transaction that saves a user or processes a delivery.
func (c *child) commit(statements []tap.Statement, commit func() error) error {
	registers := c.Service == Registration && passes(statements, seam.SaveUser, seam.AddToOutbox)
	if !registers && !passes(statements, seam.RecordEvidence) {
		return commit()
	}
	c.hangAt(BeforeCommit)
	err := commit()
	c.hangAt(AfterCommit)
	return err
}

func passes(statements []tap.Statement, seams ...seam.Name) bool {
	return slices.ContainsFunc(statements, func(s tap.Statement) bool {
		return slices.Contains(seams, seam.Name(s.Seam))
	})
}

type faultyBus struct {
	bus.Bus
	*child
}

func (b faultyBus) Publish(topic string, msgs ...*message.Message) error {
	if topic == events.BonusSpentType { // the stories and their faults are about grants
		return b.Bus.Publish(topic, msgs...)
	}

	msgs = slices.DeleteFunc(slices.Clone(msgs), func(m *message.Message) bool { return b.firesAt(Lose, m.Payload) })
	if len(msgs) == 0 {
		return nil
	}
	if len(msgs) > 1 && b.fires(Reorder) {
		slices.Reverse(msgs)
	}
	if b.fires(Duplicate) {
		msgs = slices.Repeat(msgs, 2)
	}

	for _, msg := range msgs {
		b.reportMessage(Observation{Kind: Published, To: "bus"}, msg.Payload)
	}
	if err := b.Bus.Publish(topic, msgs...); err != nil {
		return err
	}
	b.hangAt(AfterPublish)
	return nil
}

func (b faultyBus) Subscribe(ctx context.Context, group, topic string) (<-chan *message.Message, error) {
	out := make(chan *message.Message)
	go func() {
		defer close(out)
		for ctx.Err() == nil { // again after a zombie has lost the bus
			b.relayAll(ctx, group, topic, out)
		}
	}()
	return out, nil
}

// relayAll subscribes to the real bus, and relays what comes until that subscription ends.
func (b faultyBus) relayAll(ctx context.Context, group, topic string, out chan<- *message.Message) {
	connected, loseBus := context.WithCancel(ctx)
	defer loseBus()

	in, err := b.Bus.Subscribe(connected, group, topic)
	if err != nil {
		wait.Pause(ctx, limits.Poll, nil)
		return
	}
	for msg := range in {
		b.relay(ctx, msg, out, loseBus)
	}
}

// relay stands between the bus and the service for one batch.
func (b faultyBus) relay(ctx context.Context, msg *message.Message, out chan<- *message.Message, loseBus func()) {
	batch, _ := bus.Unbatch(msg)
	for _, d := range batch.Deliveries {
		b.reportMessage(Observation{Kind: Delivered, From: "bus"}, d.Payload)
	}

	handed := msg.Copy()
	ack := Observation{Kind: Acked, To: "bus", Text: "ack"}
	held := msg.Context() // kept here, because the router replaces the message's own
	if b.fires(Zombie) {
		loseBus()
		<-b.wake
		held = ctx // it does not know what it has missed
		ack = Observation{Kind: Acked, Text: "acks, but the bus no longer listens"}
	}
	handed.SetContext(held)

	handOver := func(m *message.Message) {
		select {
		case out <- m:
		case <-ctx.Done():
		}
	}
	if b.plug.Receive == nil {
		handOver(handed)
	} else {
		defer handOver(b.plug.Receive(handed)) // after its ack has been passed on
	}

	select {
	case <-handed.Acked():
		b.hangAt(BeforeAck)
		if !b.fires(LoseAck) {
			b.report(ack)
			msg.Ack()
		}
	case <-handed.Nacked():
	case <-held.Done():
	}
	msg.Nack() // no effect after an ack
}
