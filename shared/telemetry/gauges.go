package telemetry

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/bonuslab/shared/limits"
)

// Gauge reads its value at each scrape. While read fails the series is absent,
// so that an outage does not look like a zero.
func Gauge(name, help string, read func(context.Context) (float64, error)) prometheus.Collector {
	return gauge{prometheus.NewDesc(name, help, nil, nil), read}
}

type gauge struct {
	desc *prometheus.Desc
	read func(context.Context) (float64, error)
}

func (g gauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g gauge) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*limits.Poll)
	defer cancel()
	if value, err := g.read(ctx); err == nil {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, value)
	}
}
