package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"

	"example.com/bonuslab/shared/cli"
)

// The names of the measures that targets refer to.
const (
	drainPrefix = "drain 30,000: "
	drainSQL    = drainPrefix + "the SQL alone"
	drainBonus  = drainPrefix + "bonus --batch"
	drainPlain  = drainPrefix + "bonus, plain handlers"
	drainNaive  = drainPrefix + "bonus --batch, event-naive"
	drainNATS   = drainPrefix + "bonus --batch, JetStream"
	drainRiver  = drainPrefix + "River"
	drainStock  = drainPrefix + "stock watermill-sql"

	small, medium, large = "10,000", "100,000", "1,000,000"
	duplicates           = "drain 100,000 duplicates"
	replayInto           = "replay 100,000 into "
	memory               = "peak memory after draining 1,000,000"

	sizeBefore       = "size before a prune"
	sizeAfter        = "size after a prune"
	memoryAfterPrune = "peak memory after forget and prune"
	memoryAfterMove  = "peak memory after cutover and announce"

	latencyBonus     = "latency: bonus"
	latencyStockFast = "latency: stock polling every 10 ms"
	latencyStock     = "latency: stock"
	intakeDirect     = "register straight into PostgreSQL"
	intakeServices   = "register through both services"
	idlePolls        = "idle polls"
)

type report struct {
	Machine  string     `json:"machine"`
	Shrink   int        `json:"shrink"`
	Measures []*measure `json:"measures"`
	Targets  []target   `json:"targets"`
}

type measure struct {
	Name   string    `json:"name"`
	Unit   string    `json:"unit"`
	Median float64   `json:"median"`
	Runs   []float64 `json:"runs"`
}

type target struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Goal  string  `json:"goal"`
	Met   bool    `json:"met"`
}

func (r *report) find(name string) *measure {
	if i := slices.IndexFunc(r.Measures, func(m *measure) bool { return m.Name == name }); i >= 0 {
		return r.Measures[i]
	}
	return nil
}

func (r *report) add(name, unit string, value float64) {
	if r.find(name) == nil {
		r.Measures = append(r.Measures, &measure{Name: name, Unit: unit})
	}
	m := r.find(name)
	m.Runs = append(m.Runs, rounded(value))
	m.Median = quantile(m.Runs, 0.5)
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

// rounded keeps three digits.
func rounded(value float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return short
}

// judge holds ratios of medians against the targets.
func (r *report) judge() {
	of := func(name string) float64 {
		if m := r.find(name); m != nil && m.Median > 0 {
			return m.Median
		}
		return math.NaN() // not measured
	}
	hold := func(name string, value float64, goal string, bound float64) {
		if !math.IsNaN(value) {
			met := value >= bound && goal == "at least" || value <= bound && goal == "at most"
			r.Targets = append(r.Targets, target{name, rounded(value), fmt.Sprint(goal, " ", bound), met})
		}
	}
	hold("drain / stock", of(drainBonus)/of(drainStock), "at least", 10)
	hold("drain / River", of(drainBonus)/of(drainRiver), "at least", 5)
	hold("plain handlers / stock", of(drainPlain)/of(drainStock), "at least", 3)
	hold("plain handlers / River", of(drainPlain)/of(drainRiver), "at least", 1)
	hold("drain 1,000,000 / 100,000", of("drain "+large)/of("drain "+medium), "at least", 0.7)
	hold("peak memory, MB", of(memory), "at most", 100)
	hold("duplicates / first deliveries", of(duplicates)/of("drain "+medium), "at least", 1)
	hold("replay / first deliveries", min(of(replayInto+"members@2"), of(replayInto+"welcome-bonus@2"))/of("drain "+medium), "at least", 1)
	hold("latency / stock", of(latencyBonus+", median")/of(latencyStock+", median"), "at most", 0.01)
	hold("latency / stock polling every 10 ms", of(latencyBonus+", median")/of(latencyStockFast+", median"), "at most", 0.5)
	hold("register / straight into PostgreSQL", of(intakeServices)/of(intakeDirect), "at least", 0.6)
	hold("idle polls a second", of(idlePolls), "at most", 2)
	hold("schedules a second, plain handlers", of(exploreRight), "at least", 300)
	hold("schedules a second, with the ledger", of(exploreEvent), "at least", 300)
	hold("several databases / one", of(exploreRight)/of(exploreOneDatabase), "at least", 1)
	hold("slowest first failure, s", of(slowestFailure), "at most", 1)
	hold("the last of 200 phones has the count, s", of(roomCount+wholeRoom)/1000, "at most", 1)
	hold("the last of 200 phones has the result, s", of(roomResult+wholeRoom)/1000, "at most", 1)
	hold("the result on 200 phones / on one", of(roomResult+wholeRoom)/of(roomResult+onePhone), "at most", 2)
	hold("bytes a user after a prune", of(sizeAfter), "at most", 1500)
	hold("peak memory after forget and prune, MB", of(memoryAfterPrune), "at most", 100)
	hold("peak memory after cutover and announce, MB", of(memoryAfterMove), "at most", 100)
	for _, what := range lookUps {
		hold(what+" look-up, 1,000,000 / 10,000", of(what+" look-up at "+large)/of(what+" look-up at "+small), "at most", 2)
	}
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (r *report) print() {
	fmt.Printf("%s\n\n", r.Machine)
	if r.Shrink > 1 {
		fmt.Printf("Every size was divided by %d, so these figures say little.\n\n", r.Shrink)
	}
	cli.Table("measure|median|spread|unit", r.Measures, func(m *measure) []string {
		return []string{m.Name, number(m.Median), number(slices.Min(m.Runs)) + "-" + number(slices.Max(m.Runs)), m.Unit}
	})
	fmt.Println()
	cli.Table("ratio|measured|target|", r.Targets, func(t target) []string {
		return []string{t.Name, number(t.Value), t.Goal, map[bool]string{true: "met", false: "MISSED"}[t.Met]}
	})
}

func (r *report) save(path string) error {
	encoded, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	chart, err := drawChart(encoded)
	return errors.Join(err, os.WriteFile(path+".json", append(encoded, '\n'), 0o644), os.WriteFile(path+".svg", chart, 0o644))
}
