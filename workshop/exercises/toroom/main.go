// Toroom checks an exercise, and tells the teacher's room how it went. "make exercise N=1 ROOM=…" runs it.
//
// It is a program of its own for two reasons: an answer that does not compile can be
// reported too, and an exercise that is run without it holds no code that talks to a room.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/report"
	"example.com/bonuslab/workshop/internal/room"
)

type command struct {
	Exercise int    `arg:"" help:"Its number."`
	Room     string `required:"" placeholder:"ADDRESS/CODE" help:"As the projector shows it, such as 192.168.1.5:8081/BCDFGH."`
	Nick     string `placeholder:"NAME" help:"What the teacher sees you as (default: guest)."`
}

type commands struct {
	Check command `cmd:"" default:"withargs" help:"Check an exercise, and report to the room (the default)."`
}

func main() {
	cli.Main[commands](cli.Program{
		Name:        "toroom",
		Description: "Sends a nickname, pass or fail, and the kind of mistake. It sends no code.",
	})
}

func (c command) Run(ctx context.Context) error {
	link, badLink := room.ParseLink(c.Room)
	nickname, badNickname := room.Nickname(c.Nick)
	if err := errors.Join(badLink, badNickname); err != nil {
		return problem.Invalid(err.Error())
	}

	outcome, err := check(ctx, c.Exercise)
	if err != nil {
		return err
	}

	_ = os.Setenv("NO_PROXY", "*") // the room is on this network, which a company's proxy cannot reach
	nickname, err = link.Send(ctx, nickname, outcome)
	if err != nil {
		return fmt.Errorf("the teacher has not been told: %w", err)
	}

	how := "passed"
	if !outcome.Passed {
		how = outcome.Mistake
	}
	fmt.Printf("\nThe teacher sees: %s, exercise %d, %s.\n", text.Printable(nickname), c.Exercise, how)
	if strings.TrimSpace(c.Nick) == "" {
		fmt.Println("To choose a nickname, add NICK=yourname.")
	}
	if !outcome.Passed {
		os.Exit(1) // the exercise has said why
	}
	return nil
}

// check builds and runs an exercise, which prints as it always does.
func check(ctx context.Context, exercise int) (room.Outcome, error) {
	outcome := room.Outcome{Exercise: exercise}
	source := fmt.Sprint("./workshop/exercises/", exercise)
	if _, err := os.Stat(source); err != nil {
		return outcome, problem.Invalid(fmt.Sprintf(
			"there is no %s; choose an exercise from 1 to %d, in the project's top folder", source, room.Exercises))
	}

	folder, err := os.MkdirTemp("", "bonuslab-exercise-")
	if err != nil {
		return outcome, err
	}
	defer os.RemoveAll(folder)
	program := filepath.Join(folder, "exercise.exe")
	saved := filepath.Join(folder, "report.json")

	run := func(name string, arguments ...string) error {
		cmd := exec.CommandContext(ctx, name, arguments...)
		cmd.Env = append(os.Environ(), report.FileVariable+"="+saved)
		cmd.Stdout = os.Stdout
		cmd.Stderr = os.Stderr
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it can stop its PostgreSQL
		return cmd.Run()
	}
	if err := run("go", "build", "-tags", "exercise", "-ldflags", "-s -w", "-o", program, source); err != nil {
		outcome.Mistake = "the code does not compile"
		return outcome, context.Cause(ctx)
	}
	_ = run(program) // the report says how it ended

	var found report.Report
	encoded, _ := os.ReadFile(saved) // without the file there is nothing to decode
	if err := json.Unmarshal(encoded, &found); err != nil {
		outcome.Mistake = "the checks could not be finished"
		return outcome, context.Cause(ctx)
	}
	outcome.Passed = found.Passed
	outcome.Mistake = found.Mistake
	outcome.Check = found.Check
	return outcome, nil
}
