package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/stack"
)

// Cutover is the part of a Report that tells of the move from commands to events.
type Cutover struct {
	From      variant.Variant `json:"from"`
	Steps     []Step          `json:"steps"`
	MadeGood  int             `json:"made_good"`  // users whom step 4 paid
	PaidTwice int             `json:"paid_twice"` // by the command variant, which is no violation of the move
}

// Step says how one of the five steps went. A restart counts once for each replica.
type Step struct {
	Name   string `json:"name"`
	Killed int    `json:"killed"` // before it was done
	Done   int    `json:"done"`
}

func newMove(from variant.Variant) move {
	return move{from: from, before: map[string]int64{}, steps: [5]Step{
		{Name: "1 bonus serve --from"},
		{Name: "2 bonus cutover"},
		{Name: "3 registration serve --from"},
		{Name: "4 registration announce"},
		{Name: "5 serve without --from"},
	}}
}

// note counts a step as done, unless it has failed.
func (m *move) note(step int, err error) error {
	if err != nil {
		return fmt.Errorf("step %s: %w", m.steps[step-1].Name, err)
	}
	m.steps[step-1].Done++
	return nil
}

// noteDoubleGrants comes once no replica of the command variant is left.
// A second grant from here on is the move's fault.
func (r *run) noteDoubleGrants(ctx context.Context) error {
	db, err := r.DB(ctx, stack.Bonus)
	if err != nil {
		return err
	}
	type granted struct {
		User   string
		Amount int64
	}
	return postgres.Each(ctx, db, func(g granted) { r.move.before[g.User] = g.Amount },
		`SELECT user_id, sum(amount) FROM account_events WHERE type = 'granted' GROUP BY user_id HAVING count(*) > 1`)
}

// check adds the move to a report. It fails a run that has proved nothing.
func (m *move) check(report *Report, streams map[string][]storedEvent) error {
	report.Variant = variant.Event
	report.Cutover = &Cutover{From: m.from, Steps: m.steps[:], PaidTwice: len(m.before)}

	for _, step := range m.steps {
		if step.Done == 0 {
			return fmt.Errorf("step %s never ran, so the run proves nothing", step.Name)
		}
	}
	if len(report.Faults) == 0 {
		return errors.New("no fault fired, so the run proves nothing")
	}

	for _, stream := range streams {
		if strings.HasPrefix(stream[0].Cause, "announced-") {
			report.Cutover.MadeGood++
		}
	}
	if m.reported != int64(len(m.before)) {
		what := fmt.Sprintf("bonus cutover reported %d users paid twice, but there were %d", m.reported, len(m.before))
		report.add("other", "", what, nil, nil)
	}
	return nil
}
