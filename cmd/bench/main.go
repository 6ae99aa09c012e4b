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

type flags struct {
	Runs       int      `default:"3" help:"Runs of each part. Retention and cutover run once."`
	Shrink     int      `default:"1" help:"Divide every size and duration by this, for a quick look."`
	Only       []string `enum:"drain,scale,latency,intake,idle,explore,room,retention,cutover" default:"drain,scale,latency,intake,idle,explore,room,retention,cutover" help:"The parts to run."`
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
	cli.Main[struct {
		Run flags `cmd:"" default:"withargs" help:"Run the benchmark (the default)."`
	}](cli.Program{Name: "bench", Description: "Measures the safe path beside its peers."})
}

func (f flags) Validate() error {
	if f.Runs < 1 || f.Shrink < 1 || f.Shrink > 100 {
		return errors.New("--runs must be at least 1, and --shrink from 1 to 100")
	}
	return nil
}

func (f flags) Run(ctx context.Context) (err error) {
	b := &bench{flags: f}
	if b.programs, err = os.MkdirTemp("", "bonuslab-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.programs)
	build := exec.CommandContext(ctx, "go", "build", "-o", b.programs, "example.com/bonuslab/cmd/bonus", "example.com/bonuslab/cmd/registration")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	if b.server, err = embeddedpg.Start(ctx, embeddedpg.Options{Durable: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.server.Close()) }()
	settings, err := postgres.One[string](ctx, b.server.Admin, `
		SELECT string_agg(s || '=' || current_setting(s), ', ') FROM unnest('{server_version,fsync,synchronous_commit,shared_buffers}'::text[]) s`)
	if err != nil {
		return err
	}
	b.report = report{Shrink: f.Shrink, Machine: fmt.Sprintf("%s/%s, %d cores, %s; %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), settings)}
	parts := map[string]func(context.Context) error{
		"drain": b.drain, "scale": b.scale, "latency": b.latency, "intake": b.intake, "idle": b.idle, "explore": b.explore,
		"room": b.room, "retention": b.retention, "cutover": b.cutover,
	}
	for run := range f.Runs { // the contenders take turns, so that a slow minute hits them all
		for _, name := range f.Only {
			if run > 0 && (name == "retention" || name == "cutover") { // they are long, and judged by sizes, which hardly vary
				continue
			}
			fmt.Fprintf(os.Stderr, "run %d of %d: %s\n", run+1, f.Runs, name)
			if err := parts[name](ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	b.report.judge()
	if f.Save != "" {
		err = b.report.save(f.Save)
	}
	return errors.Join(err, cli.Print(f.Output, b.report, b.report.print))
}
