package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/lab"
)

type export struct {
	File       string `arg:"" type:"path" help:"The HTML file to write, such as lab.html."`
	database   `embed:""`
	cli.Output `embed:""`
}

type exported struct {
	File    string `json:"file"`
	Bytes   int    `json:"bytes"`
	Version string `json:"version"`
}

// Run writes beside the file and then renames, so a bad path is refused at once,
// and a failed run leaves an old file whole.
func (c export) Run(ctx context.Context) error {
	if found, err := os.Stat(c.File); err == nil && !found.Mode().IsRegular() {
		return problem.Invalid(text.Quote(c.File) + " is not a file; name one, such as lab.html")
	}
	draft := fmt.Sprintf("%s.%d.part", c.File, os.Getpid())
	if err := os.WriteFile(draft, nil, 0o644); err != nil {
		return fmt.Errorf("cannot write in the folder %s: %w", filepath.Dir(c.File), err)
	}
	defer os.Remove(draft)

	done := exported{File: c.File, Version: version(ctx)}
	err := c.with(ctx, embeddedpg.Options{}, func(server *embeddedpg.Server) error {
		html, err := lab.Record(ctx, server, done.Version, func(done, total int) {
			cli.Status(fmt.Sprintf("Recording real runs: %d of %d", done, total))
		})
		if err != nil {
			return err
		}
		done.Bytes = len(html)
		return os.WriteFile(draft, html, 0o644)
	})
	if err != nil {
		return err
	}
	if err := os.Rename(draft, c.File); err != nil {
		return err
	}

	return cli.Print(c.Output, done, func() {
		cli.Table("file|size|version", []exported{done}, func(e exported) []string {
			return []string{e.File, fmt.Sprintf("%.1f MB", float64(e.Bytes)/1e6), e.Version}
		})
		fmt.Println("\nOpen it in a browser. It needs no server and no network.")
	})
}

// version asks git about this file's checkout if the program has no version stamped in, as under "go run".
func version(ctx context.Context) string {
	if cli.Version() != "(devel)" {
		return cli.Version()
	}
	_, source, _, _ := runtime.Caller(0)
	git := exec.CommandContext(ctx, "git", "-C", filepath.Dir(source), "describe", "--tags", "--always", "--dirty")
	described, err := git.Output()
	if err != nil {
		return cli.Version()
	}
	return strings.TrimSpace(string(described))
}
