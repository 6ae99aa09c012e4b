package main

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/workshop/lab"
)

type labCommand struct {
	Listen   string `placeholder:"ADDR" help:"A loopback address (default: 127.0.0.1:8080, or any free port)."`
	Handler  string `placeholder:"FILE" help:"The Go file that your lane runs (default: that of exercise 1)."`
	database `embed:""`
}

func (c labCommand) Run(ctx context.Context) error {
	if c.Listen == "" {
		c.Listen = ifFree("127.0.0.1:8080")
	}
	listener, err := lab.Listen(c.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	return c.with(ctx, embeddedpg.Options{}, func(server *embeddedpg.Server) error {
		fmt.Printf("The lab is at http://%s\nCtrl-C stops it.\n", listener.Addr())
		return lab.Options{Handler: c.Handler}.Serve(ctx, server, listener)
	})
}
