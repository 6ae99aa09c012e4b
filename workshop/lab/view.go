package lab

import (
	"cmp"
	"context"
	"time"

	"example.com/bonuslab/workshop/internal/listing"
	"example.com/bonuslab/workshop/internal/room"
	"example.com/bonuslab/workshop/scenario"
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
	Label        string   `json:"label"`
	Guard        string   `json:"guard"`
	AlwaysShown  bool     `json:"always_shown"`
	SendsCommand bool     `json:"sends_command"`
	Running      []string `json:"running"`
	LossArmed    bool     `json:"loss_armed"`
	Behind       bool     `json:"behind"` // it has yet to repeat what the other lanes have done

	scenario.Verdict
	Accounts []scenario.Account `json:"accounts"`
	Journal  []stack.Entry      `json:"journal"`
	Code     code               `json:"code"`
}

const shownEntries = 400

func (l *lab) view(ctx context.Context) (view, error) {
	v := l.boardAndRoom()
	for _, lane := range v.lanes {
		lv, err := viewOf(ctx, lane)
		if err != nil && l.look().Generation != v.Generation {
			return l.view(ctx) // the lanes were replaced under us
		}
		if err != nil {
			return v, err
		}
		lv.AlwaysShown = isAlwaysShown(v.playing, lane.Cast)
		v.Lanes = append(v.Lanes, lv)
	}

	l.addYourLane(ctx, &v)
	return v, nil
}

// boardAndRoom reads both at one moment, so that the vote is that of this board.
func (l *lab) boardAndRoom() view {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := view{board: l.board, Lanes: []laneView{}}
	if l.roomListener != nil {
		v.Room = new(l.room.Status())
	}
	return v
}

// addYourLane shows a failure as that lane's problem, so that the page still has the others.
func (l *lab) addYourLane(ctx context.Context, v *view) {
	y := &v.Yours
	y.Problem = cmp.Or(y.Breakdown, y.Problem)
	if y.lane == nil {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // a handler may hold any lock
	defer cancel()
	lv, err := viewOf(ctx, y.lane)
	if err != nil {
		if l.look().Yours.lane == y.lane {
			y.Problem = cmp.Or(y.Breakdown, "The lane's databases cannot be read: "+err.Error())
		}
		return
	}
	y.Problem = cmp.Or(y.Breakdown, troubleIn(lv), y.Problem)
	if y.Breakdown != "" && len(lv.Users) > 0 { // whatever the balances are
		lv.Mark = scenario.MarkWrong
		lv.Why = nil
	}
	lv.Behind = y.repeated < len(v.history)
	lv.Code = code{Listings: []listing.Listing{{File: y.File, Line: 1, Text: y.source}}}
	v.YourLane = &lv
}

func viewOf(ctx context.Context, lane *scenario.Play) (v laneView, err error) {
	v = laneView{
		Label:        lane.Cast.Label,
		Guard:        lane.Cast.Guard,
		SendsCommand: lane.VariantOf(stack.Registration).SendsCommand(),
		Running:      append([]string{}, lane.Running()...),
		LossArmed:    lane.LossArmed(),
	}
	v.Verdict, err = lane.Judge(ctx)
	if err != nil {
		return v, err
	}
	v.Accounts, err = lane.Accounts(ctx)
	if err != nil {
		return v, err
	}
	v.Code, err = codeOf(lane)

	journal, _ := lane.Since(0)
	v.Journal = journal[max(0, len(journal)-shownEntries):]
	return v, err
}
