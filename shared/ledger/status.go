package ledger

import (
	"context"

	"example.com/bonuslab/internal/gauges"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/limits"
)

// topicStatus is what the bus says of a topic.
type topicStatus struct {
	core.Waiting
	gap     bool
	missing int64
	warning string
}

func (l *Ledger) askBus(ctx context.Context, topic string) (s topicStatus, err error) {
	if err = l.lookForHoles(ctx, l.s.DB, topic, 0); err != nil {
		return s, err
	}
	if s.warning, err = l.strayWarning(ctx, topic); err != nil {
		return s, err
	}
	theirs, err := l.s.Bus.Progress(ctx, l.s.Name, topic)
	if err != nil {
		return s, err
	}
	ours, err := readPosition(ctx, l.s.DB, topic)
	s.Waiting, s.gap = core.Waiting{Messages: theirs.Backlog, Age: theirs.Age.Seconds()}, ours.Gap || theirs.Acked > ours.Position
	if err == nil {
		s.missing, err = l.missing(ctx, topic)
	}
	return s, err
}

// status adds what the bus knows to the core's overview.
func (l *Ledger) status(ctx context.Context) (Overview, error) {
	topics, err := l.core.Topics(ctx)
	found := map[string]topicStatus{}
	for _, topic := range topics {
		if found[topic], err = l.askBus(ctx, topic); err != nil {
			break
		}
	}
	if err != nil {
		return Overview{}, err
	}
	return l.overview(ctx, topics, found)
}

func (l *Ledger) overview(ctx context.Context, topics []string, found map[string]topicStatus) (Overview, error) {
	waiting := map[string]core.Waiting{}
	for topic, s := range found {
		waiting[topic] = s.Waiting
	}
	o, err := l.core.Overview(ctx, waiting)
	for _, topic := range topics {
		s := found[topic]
		if o.Gap, o.Missing = o.Gap || s.gap, o.Missing+s.missing; s.warning != "" {
			o.Warnings = append(o.Warnings, s.warning)
		}
		if h, held := l.holdOn(topic); held {
			o.Warnings = append(o.Warnings, "messages of "+topic+" wait on the bus until "+h.until)
		}
	}
	return o, err
}

// gauges are status as metrics. Without the bus, those that the database alone can give stay.
func (l *Ledger) gauges(ctx context.Context, set gauges.Set) {
	topics, err := l.core.Topics(ctx)
	if err != nil {
		return
	}
	asking, cancel := context.WithTimeout(ctx, 2*limits.Poll)
	defer cancel()
	busUp, found := true, map[string]topicStatus{}
	for _, topic := range topics {
		s, err := l.askBus(asking, topic)
		if err != nil {
			ours, _ := readPosition(ctx, l.s.DB, topic) // if these fail, so does the overview
			s.missing, _ = l.missing(ctx, topic)
			busUp, s.gap = false, ours.Gap
		}
		found[topic] = s
	}
	o, err := l.overview(ctx, topics, found)
	if err != nil {
		return
	}
	set("ledger_bus_up", "1 if the bus answers.", gauges.Flag(busUp))
	set("ledger_parked", "Open parked items.", float64(o.Parked))
	set("ledger_calls_owed", "External calls that are still to be made.", float64(o.CallsOwed))
	set("ledger_gap", "1 if the database lacks messages that it acked.", gauges.Flag(o.Gap))
	if busUp {
		set("ledger_backlog", "Messages that a running contract has yet to get.", float64(o.Backlog))
		set("ledger_backlog_age_seconds", "Age of the oldest of them.", o.BacklogAge)
	}
	for topic, s := range found {
		set("ledger_missing_messages", "Messages that were gone from the bus before they were read.", float64(s.missing), "topic", topic)
		if busUp {
			set("ledger_stray_table", "1 if a stock watermill-sql publisher has made a table that nobody here reads.", gauges.Flag(s.warning != ""), "topic", topic)
		}
	}
	for _, c := range o.Contracts {
		if c.State != "retired" {
			contractGauges(c, busUp, set)
		}
	}
}

func contractGauges(c ContractStatus, busUp bool, set gauges.Set) {
	gauge := func(name, help string, value float64) {
		set("ledger_consumer_"+name, help, value, "topic", c.Topic, "consumer", c.Consumer)
	}
	gauge("replicas", "Live replicas that run the contract.", float64(c.Replicas))
	gauge("queued", "Deliveries in the contract's queue.", float64(c.Queued))
	gauge("parked", "The contract's open parked items.", float64(c.Parked))
	gauge("calls_owed", "The contract's external calls that are still to be made.", float64(c.CallsOwed))
	if busUp {
		gauge("backlog", "Messages that the contract has yet to get, on the bus and in its queue.", float64(c.Backlog))
		gauge("backlog_age_seconds", "Age of the oldest of them.", c.BacklogAge)
		gauge("stalled_seconds", "How long the contract has had a backlog and made no progress.", c.Stalled)
	}
}
