package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/stack"
)

const upNoteFile = ".up.json"

// upNote is how run finds up. It lies in the checkout while up runs there.
type upNote struct {
	PostgresURL    string
	BusURL         string
	Token          string
	DatabasePrefix string // for the databases that run creates
}

// leaveNote writes nothing away from a checkout, where run has nothing to build.
// remove also drops the databases that run has made on a server of the user's.
func (c up) leaveNote(server *embeddedpg.Server, s *stack.Stack) (remove func() error, _ error) {
	if !inCheckout() {
		return func() error { return nil }, nil
	}

	note := upNote{PostgresURL: server.AdminURL(), BusURL: s.BusURL, Token: s.Token}
	if c.PostgresURL != "" {
		note.DatabasePrefix = "bonuslab_" + strings.ToLower(rand.Text()[:10]) + "_"
	}
	content, err := json.Marshal(note)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(upNoteFile, content, 0o600); err != nil {
		fmt.Fprintln(os.Stderr, "Warning: make run will not find these services:", err)
	}

	return func() error {
		current, _ := os.ReadFile(upNoteFile)
		if bytes.Equal(current, content) { // or else a later up has replaced it
			_ = os.Remove(upNoteFile) // run takes one that stays for an up that has stopped
		}
		return note.dropDatabases(server)
	}, nil
}

func inCheckout() bool {
	_, err := os.Stat("go.mod")
	return err == nil
}

func readUpNote() (upNote, error) {
	content, err := os.ReadFile(upNoteFile)
	if err != nil {
		return upNote{}, err
	}
	var note upNote
	err = json.Unmarshal(content, &note)
	return note, err
}

func (n upNote) dropDatabases(server *embeddedpg.Server) error {
	made, err := postgres.Select[string](context.Background(), server.Admin, `
		SELECT datname FROM pg_database WHERE $1 <> '' AND starts_with(datname, $1)`, n.DatabasePrefix)
	for _, database := range made {
		err = errors.Join(err, server.Drop(database))
	}
	return err
}
