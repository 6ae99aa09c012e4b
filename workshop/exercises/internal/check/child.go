package check

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// Each search runs in a copy of this program, so that it starts with the answer's variables as new.

const (
	jobVariable = "BONUSLAB_SEARCH" // holds a job as JSON
	marker      = "\x1ereply "      // starts a reply in a child's output, which runs as JSON to the end of the line
)

// job is what a child is to do.
type job struct {
	Search      int    // its index in the exercise
	Token       string // if set, play only this schedule
	PostgresURL string
}

// reply is what a child tells its parent: first the database, and at last the result or the error.
type reply struct {
	Database string         `json:",omitzero"` // the names of all that it makes start with this one's
	Result   explore.Result `json:",omitzero"`
	Error    string         `json:",omitzero"`
}

// searchIfChild returns at once, unless this program was started with a job.
func (e Exercise) searchIfChild() {
	var j job
	if json.Unmarshal([]byte(os.Getenv(jobVariable)), &j) != nil {
		return
	}

	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	go func() { // the parent closes our input when it is interrupted, or dies
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()

	result, err := j.search(ctx, e.Searches[j.Search].Subject())
	if err != nil {
		send(reply{Error: err.Error()})
	} else {
		send(reply{Result: result})
	}
	os.Exit(0)
}

func (j job) search(ctx context.Context, subject explore.Subject) (explore.Result, error) {
	subject.Bounds.Databases = 1 // one schedule at a time, as they share the answer's variables
	subject.Bounds.Time = time.Minute
	if subject.Ledger != nil {
		subject.Rule = alsoFindParked(subject.Rule)
	}

	migrate := subject.Migrate
	subject.Migrate = func(ctx context.Context, db *sql.DB) error {
		name, err := postgres.One[string](ctx, db, `SELECT current_database()`)
		if err != nil {
			return err
		}
		send(reply{Database: name})
		return migrate(ctx, db)
	}

	if j.Token != "" {
		return explore.Replay(ctx, j.PostgresURL, subject, j.Token)
	}
	return explore.Search(ctx, j.PostgresURL, subject)
}

func send(r reply) {
	encoded, _ := json.Marshal(r) // it has only strings and numbers
	_, _ = fmt.Fprintf(stdout, "%s%s\n", marker, encoded)
}

// child is all that came from one.
type child struct {
	reply
	prints []string
	exited string // how it ended, if that was before its result
}

func (r *run) runChild(ctx context.Context, j job) (c child, err error) {
	self, err := os.Executable()
	if err != nil {
		return c, err
	}
	j.PostgresURL = r.server.AdminURL()
	encoded, _ := json.Marshal(j)

	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	input, err := cmd.StdinPipe()
	if err != nil {
		return c, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return c, err
	}
	cmd.Stderr = cmd.Stdout
	cmd.Cancel = input.Close
	cmd.WaitDelay = 3 * time.Second

	if err := cmd.Start(); err != nil {
		return c, err
	}
	c.read(output)
	_ = cmd.Wait() // the reply says whether it has done its job
	if c.Result.Verdict == "" && c.Error == "" {
		c.exited = cmd.ProcessState.String()
	}
	return c, errors.Join(context.Cause(ctx), r.dropLeftovers(c.Database))
}

// read sorts a child's output into its reply and its prints, until the child ends.
func (c *child) read(output io.Reader) {
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		c.take(line)
		if err != nil {
			return
		}
	}
}

func (c *child) take(line string) {
	const mostKept = 10_000 // beyond that, each line takes the place of the last

	printed, replied, _ := strings.Cut(line, marker)
	printed = strings.TrimSpace(printed)
	if printed != "" {
		kept := c.prints[:min(len(c.prints), mostKept)]
		c.prints = append(kept, text.Short(withNames(printed), 300))
	}
	_ = json.Unmarshal([]byte(replied), &c.reply) // most lines have none
}

// dropLeftovers drops the databases of a child that has had no chance to.
func (r *run) dropLeftovers(prefix string) error {
	if prefix == "" {
		return nil
	}
	names, err := postgres.Select[string](context.Background(), r.server.Admin,
		`SELECT datname FROM pg_database WHERE starts_with(datname, $1)`, prefix)
	for _, name := range names {
		err = errors.Join(err, r.server.Drop(name))
	}
	return err
}
