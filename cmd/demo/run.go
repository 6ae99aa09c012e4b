package main

import (
	"context"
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

var serviceName = regexp.MustCompile(`^[a-z][a-z0-9]{1,29}$`)

func (c *runCommand) Validate() error {
	c.Name = strings.ToLower(strings.TrimSpace(c.Name))
	if !serviceName.MatchString(c.Name) {
		return fmt.Errorf("name a service, such as referrals; found %s", text.Quote(c.Name))
	}
	return nil
}

func (c *runCommand) Run(ctx context.Context) error {
	folder, err := c.folder()
	if err != nil {
		return err
	}
	running, err := readUpNote()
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
	if err := build(ctx, folder, program); err != nil {
		return interrupted(ctx, err)
	}

	return runUntilStopped(ctx, env, program, c.arguments())
}

func build(ctx context.Context, folder, program string) error {
	cli.Status("Building " + folder + "…")
	defer cli.Status("")

	output, err := exec.CommandContext(ctx, "go", "build", "-o", program, folder).CombinedOutput()
	if err != nil {
		complaints := strings.TrimSpace(strings.ReplaceAll(string(output), "\t", "  "))
		return fmt.Errorf("build %s: %w\n%s", folder, err, complaints)
	}
	return nil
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

	database := n.DatabasePrefix + name
	if err := server.Ensure(ctx, database); err != nil {
		return nil, err
	}

	prefix := strings.ToUpper(name)
	env := []string{
		prefix + "_DATABASE_URL=" + server.URL(database),
		prefix + "_BUS_URL=" + n.BusURL,
		prefix + "_ADMIN_TOKEN=" + n.Token,
	}
	return append(env, os.Environ()...), nil
}

func runUntilStopped(ctx context.Context, env []string, program string, args []string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = env
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = limits.ShutdownTime + limits.Poll
	if runtime.GOOS != "windows" { // which can only kill
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	}

	err := cmd.Run()
	if ctx.Err() == nil {
		return err
	}
	return nil // it was told to stop
}
