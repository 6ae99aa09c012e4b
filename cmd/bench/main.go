// Bench measures the real programs beside stock Watermill and River, on one
// PostgreSQL with fsync and synchronous_commit on.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/postgres"
)

type commands struct {
	Run flags `cmd:"" default:"withargs" help:"Run the benchmark (the default)."`
}

type flags struct {
	Runs       int      `default:"3" help:"Runs of each part. Retention and cutover run once."`
	Shrink     int      `default:"1" help:"Divide every size and duration by this, for a quick look."`
	Only       []string `enum:"drain,retries,spend,scale,latency,intake,idle,explore,room,retention,cutover" default:"drain,retries,spend,scale,latency,intake,idle,explore,room,retention,cutover" help:"The parts to run."`
	Against    string   `type:"existingdir" placeholder:"DIR" help:"A folder with programs of another version: bonus for the part retries, and internal/zoo/timer for explore."`
	Save       string   `type:"path" placeholder:"PATH" help:"Also write PATH.json, and PATH.svg drawn from it."`
	cli.Output `embed:""`
}

type bench struct {
	flags
	server   *embeddedpg.Server
	programs string // the folder with the real programs
	report   report
}

func main() {
	cli.Main[commands](cli.Program{Name: "bench", Description: "Measures the safe path beside its peers."})
}

func (f flags) Validate() error {
	if f.Runs < 1 || f.Shrink < 1 || f.Shrink > 100 {
		return errors.New("--runs must be at least 1, and --shrink from 1 to 100")
	}
	return nil
}

func (f flags) Run(ctx context.Context) (err error) {
	b := &bench{flags: f}
	b.programs, err = os.MkdirTemp("", "bonuslab-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.programs)
	if err := b.build(ctx, "example.com/bonuslab/cmd/bonus", "example.com/bonuslab/cmd/registration"); err != nil {
		return fmt.Errorf("build the programs: %w", err)
	}

	b.server, err = embeddedpg.Start(ctx, embeddedpg.Options{Durable: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.server.Close()) }()
	machine, err := b.describeMachine(ctx)
	if err != nil {
		return err
	}

	b.report = report{Shrink: f.Shrink, Machine: machine}
	if err := b.runParts(ctx); err != nil {
		return err
	}
	b.report.judge()

	if f.Save != "" {
		err = b.report.save(f.Save)
	}
	return errors.Join(err, cli.Print(f.Output, b.report, b.report.print))
}

func (b *bench) build(ctx context.Context, packages ...string) error {
	args := append([]string{"build", "-o", b.programs}, packages...)
	output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

func (b *bench) describeMachine(ctx context.Context) (string, error) {
	settings, err := postgres.One[string](ctx, b.server.Admin, `
		SELECT string_agg(s || '=' || current_setting(s), ', ')
		FROM unnest('{server_version,fsync,synchronous_commit,shared_buffers}'::text[]) s`)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s/%s, %d cores, %s; %s",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), settings), nil
}

// runParts lets the contenders take turns, so that a slow minute hits them all.
func (b *bench) runParts(ctx context.Context) error {
	parts := map[string]func(context.Context) error{
		"drain":     b.drain,
		"retries":   b.retries,
		"spend":     b.spend,
		"scale":     b.scale,
		"latency":   b.latency,
		"intake":    b.intake,
		"idle":      b.idle,
		"explore":   b.explore,
		"room":      b.room,
		"retention": b.retention,
		"cutover":   b.cutover,
	}
	for run := range b.Runs {
		for _, name := range b.Only {
			runsOnce := name == "retention" || name == "cutover" // long, and judged by sizes, which hardly vary
			if runsOnce && run > 0 {
				continue
			}
			fmt.Fprintf(os.Stderr, "run %d of %d: %s\n", run+1, b.Runs, name)
			if err := parts[name](ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}
