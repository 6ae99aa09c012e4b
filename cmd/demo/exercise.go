package main

import (
	"context"
	"io"
	"os"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/workshop/exercises"
	"example.com/bonuslab/workshop/exercises/teacher"
)

type exerciseCommand struct {
	teacher.Room `embed:""`
	cli.Output   `embed:""`
	Command      []string `arg:"" help:"Starts the webhook. It gets DATABASE_URL and PORT, and a 2xx is its ack."`
}

func (c exerciseCommand) hasRoom() bool { return strings.TrimSpace(c.Room.Room) != "" }

func (c exerciseCommand) Validate() error {
	if !c.hasRoom() {
		return nil
	}
	return c.Check()
}

func (c exerciseCommand) Run(ctx context.Context) error {
	var forPeople io.Writer = os.Stdout
	if c.JSON {
		forPeople = io.Discard
	}
	report, err := exercises.IdempotentWebhook(ctx, c.Command, forPeople)
	if err != nil {
		return interrupted(ctx, err)
	}
	if err := cli.Print(c.Output, report, func() {}); err != nil {
		return err
	}

	if c.hasRoom() {
		if err := c.Tell(ctx, 1, report, forPeople); err != nil {
			return err
		}
	}
	if !report.Passed {
		os.Exit(1) // the report has said why
	}
	return nil
}
