// Package gauges reports several gauges from one reading, which is made when Prometheus asks.
package gauges

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/bonuslab/shared/limits"
)

// Set reports one value. labels are names and values in turn.
type Set func(name, help string, value float64, labels ...string)

// Read is a prometheus.Collector. It leaves out what it cannot read, so that an outage does not look like a zero.
type Read func(context.Context, Set)

// Describe describes nothing, which lets Collect report anything.
func (Read) Describe(chan<- *prometheus.Desc) {}

// Collect makes one reading.
func (read Read) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*limits.Poll)
	defer cancel()
	read(ctx, func(name, help string, value float64, labels ...string) {
		named := prometheus.Labels{}
		for i := 0; i < len(labels); i += 2 {
			named[labels[i]] = labels[i+1]
		}
		if metric, err := prometheus.NewConstMetric(prometheus.NewDesc(name, help, nil, named), prometheus.GaugeValue, value); err == nil {
			out <- metric
		}
	})
}

// Flag is 1 or 0.
func Flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
