package lab

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/stack"
)

// view is the page's whole state. The board is read before the lanes, so their
// figures are never older than the step that it says is done.
type view struct {
	board
	Lanes    []laneView   `json:"lanes"`
	YourLane *laneView    `json:"your_lane"` // null unless it runs
	Room     *room.Status `json:"room"`      // null unless people may join
}

type laneView struct {
	Label     string           `json:"label"`
	Variant   variant.Variant  `json:"variant"`
	Running   []string         `json:"running"`
	LossArmed bool             `json:"loss_armed"`
	Behind    bool             `json:"behind"` // it has yet to repeat what the other lanes have done
	Users     int              `json:"users"`
	Standings map[standing]int `json:"standings"` // how many users have each
	Mark      mark             `json:"mark"`
	Unsent    int              `json:"unsent"`
	Backlog   int              `json:"backlog"`
	Total     int64            `json:"total"`
	Meant     int64            `json:"meant"`
	Failures  int64            `json:"failures"` // deliveries on which the handler failed
	Parked    []string         `json:"parked"`
	Journal   []stack.Entry    `json:"journal"`
}

// mark is a lane's verdict. It is empty while there is no user, or a message is on its way.
type mark string

const (
	markRight mark = "right"
	markWrong mark = "wrong"
)

func (v laneView) mark() mark {
	switch {
	case v.Failures > 0 || v.Standings[right]+v.Standings[onTheWay] < v.Users:
		return markWrong
	case v.Users > 0 && v.Standings[right] == v.Users:
		return markRight
	}
	return ""
}

const shownEntries = 400

func (l *lab) view(ctx context.Context) (view, error) {
	v := view{board: l.look(), Lanes: []laneView{}}
	if l.roomListener != nil {
		v.Room = new(l.room.Status())
	}

	for _, lane := range v.lanes {
		lv, err := lane.view(ctx)
		if err != nil && l.look().Generation != v.Generation {
			return l.view(ctx) // the lanes were replaced under us
		}
		if err != nil {
			return v, err
		}
		v.Lanes = append(v.Lanes, lv)
	}

	l.addYourLane(ctx, &v)
	return v, nil
}

// addYourLane shows a failure as that lane's problem, so that the page still has the others.
func (l *lab) addYourLane(ctx context.Context, v *view) {
	yourLane := v.Yours.lane
	if yourLane == nil {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // a handler may hold any lock
	defer cancel()
	lv, err := yourLane.view(ctx)
	if err != nil {
		if l.look().Yours.lane == yourLane {
			v.Yours.Problem = "The lane's databases cannot be read: " + err.Error()
		}
		return
	}
	lv.Behind = v.Yours.repeated < len(v.history)
	v.YourLane = &lv
}

func (l *lane) view(ctx context.Context) (laneView, error) {
	v := laneView{
		Label:     l.label,
		Variant:   l.VariantOf(stack.Registration),
		Running:   append([]string{}, l.Running()...),
		Standings: map[standing]int{},
	}

	users, moving, err := l.users(ctx)
	if err != nil {
		return v, err
	}
	v.Users = len(users)
	v.Unsent = len(moving.outbox)
	v.Backlog = len(moving.bus)
	v.LossArmed = l.lossArmed()
	for _, u := range users {
		v.Total += u.Balance
		v.Meant += u.Meant
		v.Standings[u.Standing]++
	}

	failures, err := rows[int64](ctx, l, stack.Bonus,
		`SELECT count(*) FROM ledger_evidence WHERE decision = '`+string(ledger.HandlerFailed)+`'`)
	if err != nil {
		return v, err
	}
	v.Failures = failures[0]
	v.Mark = v.mark()

	v.Parked, err = l.parked(ctx)
	if err != nil {
		return v, err
	}

	journal, _ := l.Since(0)
	v.Journal = journal[max(0, len(journal)-shownEntries):]
	return v, nil
}

// parked names each parked message and its reason, newest first.
func (l *lane) parked(ctx context.Context) ([]string, error) {
	items, err := rows[struct{ Type, ID, Consumers, Decision, Reason string }](ctx, l, stack.Bonus, `
		SELECT type, id, string_agg(consumer, ', ' ORDER BY consumer), decision, reason
		FROM ledger_parked JOIN ledger_inbox i ON i.number = inbox
		WHERE state = 'open' GROUP BY i.number, decision, reason ORDER BY i.number DESC, 3`)
	lines := []string{}
	for _, item := range items {
		name := "an unreadable message"
		if item.ID != "" {
			name = strings.TrimSpace(item.Type + " " + narrate.ShortID(item.ID))
		}
		lines = append(lines, fmt.Sprintf("%s: %s (%s, %s)", name, item.Reason, item.Consumers, item.Decision))
	}
	return lines, err
}
