package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
)

func (s *Service) addGauges() {
	s.Metrics.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		reading(s.readOutboxGauges),
		reading(s.readRecoveryGauges),
	)
	if s.Ledger != nil {
		s.Metrics.MustRegister(reading(s.readLedgerGauges))
	}
}

// reading is a prometheus.Collector that reads several gauges when Prometheus asks.
// It leaves out what it cannot read, so that an outage does not look like a zero.
type reading func(context.Context, gauges)

// Describe describes nothing, which lets Collect report anything.
func (reading) Describe(chan<- *prometheus.Desc) {}

func (read reading) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*limits.Poll)
	defer cancel()
	read(ctx, gauges{out: out})
}

// gauges reports values that have the same labels.
type gauges struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (g gauges) with(labels prometheus.Labels) gauges { return gauges{out: g.out, labels: labels} }

func (g gauges) set(name, help string, value float64) {
	description := prometheus.NewDesc(name, help, nil, g.labels)
	metric, err := prometheus.NewConstMetric(description, prometheus.GaugeValue, value)
	if err != nil { // a label is no valid text
		return
	}
	g.out <- metric
}

func (g gauges) count(name, help string, count int64) { g.set(name, help, float64(count)) }

func (g gauges) flag(name, help string, raised bool) {
	if raised {
		g.set(name, help, 1)
	} else {
		g.set(name, help, 0)
	}
}

func (s *Service) readOutboxGauges(ctx context.Context, g gauges) {
	status, err := s.Outbox.Status(ctx)
	if err != nil {
		return
	}
	g.count("outbox_unsent", "Messages that wait for the bus.", status.Unsent)
	g.set("outbox_unsent_age_seconds", "Age of the oldest of them that is no resend.", status.UnsentAge)
	g.count("outbox_set_aside", "Messages that the bus refuses.", status.SetAside)

	timers, err := s.Outbox.CountTimers(ctx)
	if err != nil {
		return
	}
	g.count("outbox_timers", "Messages that wait for their time.", timers)

	topics, err := s.Outbox.UnsentByTopic(ctx)
	if err != nil {
		return
	}
	for _, t := range topics {
		g := g.with(prometheus.Labels{"topic": t.Topic})
		g.count("outbox_topic_unsent", "New messages that wait for the bus.", t.Messages)
		g.set("outbox_topic_unsent_age_seconds", "Age of the oldest of them.", t.Age)
	}
}

func (s *Service) readRecoveryGauges(ctx context.Context, g gauges) {
	r, err := s.reportRecovery(ctx)
	if err != nil {
		return
	}
	g.flag("recovery_closed", "1 if requests that write are refused, as after a restore.", r.Closed)
	g.flag("recovery_losses", "1 if the database has lost something that is not back.", len(r.Losses) > 0)
}

// readLedgerGauges is the status, as metrics. Without the bus, those that the database alone can give stay.
func (s *Service) readLedgerGauges(ctx context.Context, g gauges) {
	topics, err := s.Ledger.Topics(ctx)
	if err != nil {
		return
	}
	statuses, busUp := s.askBusIfUp(ctx, topics)
	o, err := s.overview(ctx, statuses)
	if err != nil {
		return
	}
	g.flag("ledger_bus_up", "1 if the bus answers.", busUp)
	g.count("ledger_parked", "Open parked items.", o.Parked)
	g.count("ledger_calls_owed", "External calls that are still to be made.", o.CallsOwed)
	g.flag("ledger_gap", "1 if the database lacks messages that it acked.", o.Gap)
	if busUp {
		g.count("ledger_backlog", "Messages that a running contract has yet to get.", o.Backlog)
		g.set("ledger_backlog_age_seconds", "Age of the oldest of them.", o.BacklogAge)
	}
	for _, t := range statuses {
		g := g.with(prometheus.Labels{"topic": t.topic})
		g.count("ledger_missing_messages", "Messages that were gone from the bus before they were read.", t.missing)
		if busUp {
			g.flag("ledger_stray_table",
				"1 if a stock watermill-sql publisher has made a table that nobody here reads.", t.strayWarning != "")
		}
	}
	for _, c := range o.Contracts {
		if c.State != "retired" {
			setContractGauges(g, c, busUp)
		}
	}
	s.readRetryGauges(ctx, g)
}

func (s *Service) readRetryGauges(ctx context.Context, g gauges) {
	counts, err := s.Ledger.CountRetries(ctx)
	if err != nil {
		return
	}
	for _, c := range counts {
		g := g.with(prometheus.Labels{"consumer": c.Consumer, "cause": string(c.Cause)})
		g.count("ledger_consumer_retrying", "Deliveries that wait for another try, by cause.", c.Count)
		g.set("ledger_consumer_retrying_age_seconds", "How long ago the oldest of them was queued.", c.Age)
	}
}

func setContractGauges(g gauges, c ledger.ContractStatus, busUp bool) {
	g = g.with(prometheus.Labels{"topic": c.Topic, "consumer": c.Consumer})
	g.count("ledger_consumer_replicas", "Live replicas that run the contract.", c.Replicas)
	g.count("ledger_consumer_queued", "Untried deliveries in the contract's queue.", c.Queued)
	g.count("ledger_consumer_parked", "The contract's open parked items.", c.Parked)
	g.count("ledger_consumer_calls_owed", "The contract's external calls that are still to be made.", c.CallsOwed)
	if !busUp {
		return
	}
	g.count("ledger_consumer_backlog",
		"Messages that the contract has yet to get, on the bus and in its queue.", c.Backlog)
	g.set("ledger_consumer_backlog_age_seconds", "Age of the oldest of them.", c.BacklogAge)
	g.set("ledger_consumer_stalled_seconds", "How long the contract has had a backlog and made no progress.", c.Stalled)
}
