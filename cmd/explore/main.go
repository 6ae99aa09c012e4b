// Explore searches a webhook in any language for the crash or race that breaks it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/text"
)

type command struct {
	Schema  string   `placeholder:"FILE" help:"An SQL file that makes the tables."`
	Migrate string   `placeholder:"COMMAND" help:"Or your own tool that does. A shell runs it, with DATABASE_URL."`
	Message []string `placeholder:"FILE" sep:"none" required:"" help:"The body of a request, byte for byte. May be repeated."`
	Path    string   `default:"/" help:"Where to POST it."`
	Header  []string `placeholder:"'NAME: VALUE'" sep:"none" help:"A header of each request. May be repeated."`
	IDField string   `placeholder:"NAME" help:"A top-level JSON field. With it, a message also comes again under a new id."`

	Rule   string   `placeholder:"SQL" help:"A query that must return --want, or else no row. Without it, the tables must end as if each message had been handled once."`
	Want   string   `placeholder:"TEXT" help:"What --rule must return."`
	Ignore []string `placeholder:"TABLE.COLUMN" help:"What not to compare, if there is no --rule."`

	Faults      int           `default:"3" placeholder:"N" help:"The most faults in one schedule: ${default}."`
	Time        time.Duration `default:"2m" placeholder:"DURATION" help:"When to give up: ${default}."`
	Schedule    *string       `placeholder:"TOKEN" help:"Play only the schedule that a story has named."`
	PostgresURL string        `placeholder:"URL" help:"Use this server instead of an embedded one. The role needs CREATEDB."`
	cli.Output  `embed:""`

	Command []string `arg:"" help:"Starts the webhook. It gets DATABASE_URL and PORT, and a 2xx is its ack."`
}

func main() {
	cli.Main[command](cli.Program{
		Name: "explore",
		Description: "Searches a webhook for the repeat, race or crash that breaks it, on a real PostgreSQL.\n\n" +
			"  explore --schema schema.sql --message payment.json -- python3 app.py",
	})
}

func (c command) Validate() error {
	switch {
	case (c.Schema == "") == (c.Migrate == ""):
		return errors.New("give either --schema or --migrate")
	case c.Want != "" && c.Rule == "":
		return errors.New("--want needs --rule")
	case c.Rule != "" && len(c.Ignore) > 0:
		return errors.New("--ignore is for the default rule, so it does not go with --rule")
	case c.Faults < 1 || c.Time <= 0:
		return errors.New("--faults and --time must be more than 0")
	}
	if _, err := c.header(); err != nil {
		return err
	}
	if c.Schedule != nil {
		return explore.CheckToken(*c.Schedule)
	}
	return nil
}

func (c command) Run(ctx context.Context) error {
	subject, err := c.subject()
	if err != nil {
		return err
	}
	result, err := c.explore(ctx, subject)
	cli.Status("")
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return errors.New(inFlags.Replace(err.Error()))
	}

	if err := cli.Print(c.Output, result, func() { c.print(result) }); err != nil {
		return err
	}
	if !result.Holds {
		return fmt.Errorf("the verdict is %s", result.Verdict)
	}
	return nil
}

func (c command) explore(ctx context.Context, subject explore.Subject) (explore.Result, error) {
	cli.Status("Starting PostgreSQL and " + subject.Program.Command[0] + "…")
	url := strings.TrimSpace(c.PostgresURL)
	if c.Schedule != nil {
		return explore.Replay(ctx, url, subject, *c.Schedule)
	}
	subject.Progress = progress()
	return explore.Search(ctx, url, subject)
}

// progress rewrites one line in a terminal. Anywhere else it adds a line now and then.
func progress() func(schedules int) {
	var mu sync.Mutex
	logged := time.Now()
	return func(schedules int) {
		mu.Lock()
		defer mu.Unlock()
		line := "Searching: " + text.Count(schedules, "schedule") + " so far"
		cli.Status(line)
		if !cli.IsTerminal() && time.Since(logged) > 5*time.Second {
			logged = time.Now()
			fmt.Fprintln(os.Stderr, line)
		}
	}
}

// inFlags names a flag where the explorer names a field of its Go API.
var inFlags = strings.NewReplacer(
	" If it is only slow, raise Bounds.Patience.", "",
	"Raise Bounds.Schedules (100000), or lower", "Lower",
	"Bounds.Time", "--time",
	"Bounds.Faults", "--faults",
	"Rule.Ignore", "--ignore",
	"Subject.Migrate", "--schema or --migrate",
	"Process.URL", "$DATABASE_URL",
)

func (c command) print(result explore.Result) {
	result.Diagnosis = inFlags.Replace(result.Diagnosis)
	for i, note := range result.Notes {
		result.Notes[i] = inFlags.Replace(note)
	}
	fmt.Print(result)
	if result.Token != "" && c.Schedule == nil {
		fmt.Println("Again:     add --schedule " + result.Token)
	}
}
