// Package teacher tells the teacher's room how an exercise went. No exercise imports it, so none can send anything.
package teacher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/room"
)

// Room has the flags with which a participant tells the teacher how an exercise went.
type Room struct {
	Room string `placeholder:"ADDRESS/CODE" help:"Tell the teacher how it went. As the projector shows it, such as 192.168.1.5:8081/BCDFGH."`
	Nick string `placeholder:"NAME" help:"What the teacher sees you as (default: guest)."`
}

// Check refuses a room or a nickname that will not do.
func (r Room) Check() error {
	_, badLink := room.ParseLink(r.Room)
	_, badNickname := room.Nickname(r.Nick)
	return errors.Join(badLink, badNickname)
}

// Tell sends the nickname, pass or fail, the kind of mistake and the name of the check. It sends no code.
func (r Room) Tell(ctx context.Context, exercise int, report judge.Report, out io.Writer) error {
	link, err := room.ParseLink(r.Room)
	if err != nil {
		return err
	}
	_ = os.Setenv("NO_PROXY", "*") // the room is on this network, which a company's proxy cannot reach
	outcome := room.Outcome{
		Exercise: exercise,
		Passed:   report.Passed,
		Mistake:  string(report.Mistake),
		Check:    report.Check,
	}
	nickname, _ := room.Nickname(r.Nick) // the room refuses a bad one
	nickname, err = link.Send(ctx, nickname, outcome)
	if err != nil {
		return fmt.Errorf("the teacher has not been told: %w", err)
	}

	how := "passed"
	if !outcome.Passed {
		how = outcome.Mistake
	}
	fmt.Fprintf(out, "\nThe teacher sees: %s, exercise %d, %s.\n", text.Printable(nickname), exercise, how)
	if strings.TrimSpace(r.Nick) == "" {
		fmt.Fprintln(out, "To choose a nickname, add NICK=yourname.")
	}
	return nil
}
