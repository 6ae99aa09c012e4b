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

	small  = "10,000"
	medium = "100,000"
	large  = "1,000,000"

	duplicates = "drain 100,000 duplicates"
	replayInto = "replay 100,000 into "
	memory     = "peak memory after draining 1,000,000"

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
	m := r.find(name)
	if m == nil {
		m = &measure{Name: name, Unit: unit}
		r.Measures = append(r.Measures, m)
	}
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
	of := r.median
	r.atLeast("drain / stock", of(drainBonus)/of(drainStock), 10)
	r.atLeast("drain / River", of(drainBonus)/of(drainRiver), 6)
	r.atLeast("plain handlers / stock", of(drainPlain)/of(drainStock), 3)
	r.atLeast("plain handlers / River", of(drainPlain)/of(drainRiver), 2)
	r.atLeast("drain 1,000,000 / 100,000", of("drain "+large)/of("drain "+medium), 0.7)
	r.atMost("peak memory, MB", of(memory), 64)
	r.atLeast("duplicates / first deliveries", of(duplicates)/of("drain "+medium), 1)
	slowerReplay := min(of(replayInto+"members@2"), of(replayInto+"welcome-bonus@2"))
	r.atLeast("replay / first deliveries", slowerReplay/of("drain "+medium), 1)

	r.atMost("the checks for a lost past, % of a drain's SQL", of(checksShare), 5)
	r.atMost("noticing, at 1,000,000 users / at 10,000", of(noticeAt+large)/of(noticeAt+small), 1.2)

	r.judgeRetries()
	r.atMost("spend, 100,000 events / 10", of(spendLong)/of(spendShort), 1.5)

	r.atMost("latency / stock", of(latencyBonus+", median")/of(latencyStock+", median"), 0.01)
	r.atMost("latency / stock polling every 10 ms", of(latencyBonus+", median")/of(latencyStockFast+", median"), 0.5)
	r.atLeast("register / straight into PostgreSQL", of(intakeServices)/of(intakeDirect), 0.6)
	r.atMost("idle polls a second", of(idlePolls), 2)

	r.atLeast("schedules a second, plain handlers", of(exploreRight), 300)
	r.atLeast("schedules a second, with the ledger", of(exploreEvent), 300)
	r.atLeast("several databases / one", of(exploreRight)/of(exploreOneDatabase), 1)
	r.atMost("slowest first failure, s", of(slowestFailure), 1)
	r.atLeast("the zoo's right handlers, the other version's time / ours", of(zooTimeBefore)/of(zooTime), 3)
	r.atMost("ten statements, three messages, of the default time", of(longTime)/120, 0.25)
	r.atLeast("a Python webhook / a Go handler", of(paymentsInPy)/of(paymentsInGo), 0.333)
	r.atMost("40 tables / one, time of a schedule", of(oneTable)/of(fortyTables), 2)

	r.atMost("the last of 200 phones has the count, s", of(roomCount+wholeRoom)/1000, 1)
	r.atMost("the last of 200 phones has the result, s", of(roomResult+wholeRoom)/1000, 1)
	r.atMost("the result on 200 phones / on one", of(roomResult+wholeRoom)/of(roomResult+onePhone), 2)

	r.atMost("bytes a user after a prune", of(sizeAfter), 1500)
	r.atMost("forget, 1,000,000 / 10,000", of(forgetAt+large)/of(forgetAt+small), 2)
	r.atMost("peak memory after forget and prune, MB", of(memoryAfterPrune), 64)
	r.atMost("peak memory after cutover and announce, MB", of(memoryAfterMove), 64)
	for _, route := range lookUps {
		what := route.name + " look-up"
		r.atMost(what+", 1,000,000 / 10,000", of(what+" at "+large)/of(what+" at "+small), 2)
	}
}

// median is NaN for what has not been measured.
func (r *report) median(name string) float64 {
	if m := r.find(name); m != nil && m.Median > 0 {
		return m.Median
	}
	return math.NaN()
}

func (r *report) atLeast(name string, value, bound float64) {
	r.addTarget(target{Name: name, Value: value, Goal: fmt.Sprint("at least ", bound), Met: value >= bound})
}

func (r *report) atMost(name string, value, bound float64) {
	r.addTarget(target{Name: name, Value: value, Goal: fmt.Sprint("at most ", bound), Met: value <= bound})
}

func (r *report) addTarget(t target) {
	if math.IsNaN(t.Value) {
		return
	}
	t.Value = rounded(t.Value)
	r.Targets = append(r.Targets, t)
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
		verdict := "MISSED"
		if t.Met {
			verdict = "met"
		}
		return []string{t.Name, number(t.Value), t.Goal, verdict}
	})
}

func (r *report) save(path string) error {
	encoded, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	chart, err := drawChart(encoded)
	return errors.Join(
		err,
		os.WriteFile(path+".json", append(encoded, '\n'), 0o644),
		os.WriteFile(path+".svg", chart, 0o644),
	)
}
