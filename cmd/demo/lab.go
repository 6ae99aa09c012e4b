package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/workshop/lab"
)

type labCommand struct {
	Listen     string `placeholder:"ADDR" help:"A loopback address (default: 127.0.0.1:8080, or any free port)."`
	Handler    string `placeholder:"FILE" help:"The Go file that your lane runs (default: that of exercise 1)."`
	Room       bool   `help:"Let a room join from their phones, on a second listener that can only vote and report."`
	RoomListen string `placeholder:"ADDR" help:"The room's address (default: every network, on port 8081 or any free one)."`
	database   `embed:""`
}

func (c labCommand) Validate() error {
	if c.RoomListen == "" {
		return nil
	}
	if !c.Room {
		return errors.New("--room-listen needs --room")
	}
	if _, _, err := net.SplitHostPort(c.RoomListen); err != nil {
		return errors.New("--room-listen must have a port, as in :8081 or 192.168.1.5:8081")
	}
	return nil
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

	options := lab.Options{Handler: c.Handler, Invited: printInvitation}
	if c.Room {
		options.Room, err = c.listenForRoom()
		if err != nil {
			return fmt.Errorf("listen for the room: %w", err)
		}
		defer options.Room.Close()
	}

	return c.with(ctx, embeddedpg.Options{}, func(server *embeddedpg.Server) error {
		if c.Room {
			fmt.Printf("The lab is at http://%s/#room\n", listener.Addr())
		} else {
			fmt.Printf("The lab is at http://%s\nCtrl-C stops it.\n", listener.Addr())
		}
		return options.Serve(ctx, server, listener)
	})
}

func (c labCommand) listenForRoom() (net.Listener, error) {
	if c.RoomListen != "" {
		return net.Listen("tcp", c.RoomListen)
	}
	if listener, err := net.Listen("tcp", ":8081"); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", ":0")
}

func printInvitation(links []string) {
	fmt.Printf("The room joins at %s\n", strings.Join(links, "\n            or at "))
	if strings.HasPrefix(links[0], "http://127.") {
		fmt.Println("That address works on this computer alone. For phones, the room must listen on their network.")
	}
	fmt.Println("The network can only join, vote and report. Ctrl-C stops it.")
}
