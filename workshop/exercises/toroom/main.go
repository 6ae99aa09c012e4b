// Toroom checks an exercise, and tells the teacher's room how it went. "make exercise N=1 ROOM=…" runs it.
//
// It is a program of its own for two reasons: an answer that does not compile can be
// reported too, and an exercise that is run without it holds no code that talks to a room.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/workshop/exercises/teacher"
	"example.com/bonuslab/workshop/internal/answer"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/internal/room"
)

type command struct {
	Exercise     int `arg:"" help:"Its number."`
	teacher.Room `embed:""`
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

func (c command) Validate() error { return c.Check() }

func (c command) Run(ctx context.Context) error {
	report, err := check(ctx, c.Exercise)
	if err != nil {
		return err
	}
	if err := c.Tell(ctx, c.Exercise, report, os.Stdout); err != nil {
		return err
	}
	if !report.Passed {
		os.Exit(1) // the exercise has said why
	}
	return nil
}

// check builds and runs an exercise, which prints as it always does.
func check(ctx context.Context, exercise int) (report judge.Report, _ error) {
	source := fmt.Sprint("./workshop/exercises/", exercise)
	if _, err := os.Stat(source); err != nil {
		return report, problem.Invalid(fmt.Sprintf(
			"there is no %s; choose an exercise from 1 to %d, in the project's top folder", source, room.Exercises))
	}

	folder, err := os.MkdirTemp("", "bonuslab-exercise-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(folder)
	program := filepath.Join(folder, "exercise.exe")
	saved := filepath.Join(folder, "report.json")

	run := func(name string, arguments ...string) error {
		cmd := answer.Command(ctx, name, arguments...)
		cmd.Env = append(os.Environ(), judge.FileVariable+"="+saved)
		cmd.Stdout = os.Stdout
		cmd.Stderr = os.Stderr
		return cmd.Run()
	}
	if err := run("go", "build", "-tags", "exercise", "-ldflags", "-s -w", "-o", program, source); err != nil {
		return judge.Report{Mistake: judge.DoesNotCompile}, context.Cause(ctx)
	}
	_ = run(program) // the report says how it ended

	encoded, _ := os.ReadFile(saved) // without the file there is nothing to decode
	if err := json.Unmarshal(encoded, &report); err != nil {
		return judge.Report{Mistake: judge.Unfinished}, context.Cause(ctx)
	}
	return report, nil
}
