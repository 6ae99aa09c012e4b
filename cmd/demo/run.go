package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
)

// runCommand runs a generated service beside up.
type runCommand struct {
	Name string   `arg:"" help:"The service, whose program is in cmd/NAME or examples/NAME."`
	Args []string `arg:"" optional:"" passthrough:"" help:"Its command and flags (default: serve)."`
}

func (c *runCommand) Validate() error {
	if c.Name = strings.ToLower(strings.TrimSpace(c.Name)); !regexp.MustCompile(`^[a-z][a-z0-9]{1,29}$`).MatchString(c.Name) {
		return fmt.Errorf("name a service, such as referrals; found %s", text.Quote(c.Name))
	}
	return nil
}

func (c *runCommand) Run(ctx context.Context) error {
	folder, err := c.folder()
	if err != nil {
		return err
	}
	var running upNote
	note, err := os.ReadFile(upNoteFile)
	if err == nil {
		err = json.Unmarshal(note, &running)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNotUp, err)
	}
	env, err := running.environmentFor(ctx, c.Name)
	if err != nil {
		return err
	}
	built, err := os.MkdirTemp("", "bonuslab-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(built)
	program := filepath.Join(built, c.Name+".exe") // Windows needs the ending
	cli.Status("Building " + folder + "…")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", program, folder).CombinedOutput()
	if cli.Status(""); err != nil {
		return interrupted(ctx, fmt.Errorf("build %s: %w\n%s", folder, err, strings.TrimSpace(strings.ReplaceAll(string(output), "\t", "  "))))
	}
	return runUntilStopped(ctx, env, program, c.arguments())
}

// arguments are for serve, unless they name a command or ask for help.
func (c *runCommand) arguments() []string {
	args := c.Args
	if len(args) > 0 && args[0] == "--" { // it keeps --help for the service
		args = args[1:]
	}
	if len(args) == 0 || strings.HasPrefix(args[0], "-") && args[0] != "--help" && args[0] != "-h" {
		return append([]string{"serve"}, args...)
	}
	return args
}

var errNotUp = errors.New("first start make up in this folder, in another terminal")

func (c *runCommand) folder() (string, error) {
	if c.Name == "registration" || c.Name == "bonus" || c.Name == "demo" || c.Name == "bench" {
		return "", fmt.Errorf("%s is not a service to add beside make up", c.Name)
	}
	for _, folder := range []string{"./cmd/" + c.Name, "./examples/" + c.Name} {
		if _, err := os.Stat(folder + "/main.go"); err == nil {
			return folder, nil
		}
	}
	return "", fmt.Errorf("there is no cmd/%s here; make new-service NAME=%[1]s creates it", c.Name)
}

// environmentFor creates a service's database if need be. The user's own variables come last, and so win.
func (n upNote) environmentFor(ctx context.Context, name string) ([]string, error) {
	server, err := embeddedpg.Start(ctx, embeddedpg.Options{URL: n.PostgresURL})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotUp, err)
	}
	defer server.Close()
	database, prefix := n.DatabasePrefix+name, strings.ToUpper(name)
	return append([]string{
		prefix + "_DATABASE_URL=" + server.URL(database), prefix + "_BUS_URL=" + n.BusURL, prefix + "_ADMIN_TOKEN=" + n.Token,
	}, os.Environ()...), server.Ensure(ctx, database)
}

func runUntilStopped(ctx context.Context, env []string, program string, args []string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, os.Stdin, os.Stdout, os.Stderr, limits.ShutdownTime+limits.Poll
	if runtime.GOOS != "windows" { // which can only kill
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	}
	if err := cmd.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
