package check

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/story"
)

// Each search of an answer in Go runs in a copy of this program, so that it starts with the answer's variables as new.

const (
	jobVariable = "BONUSLAB_SEARCH" // holds a job as JSON
	marker      = "\x1ereply "      // starts a reply in a child's output, which runs as JSON to the end of the line
)

// searchIfChild returns at once, unless this program was started with a job.
func (e Exercise) searchIfChild() {
	var j job
	if json.Unmarshal([]byte(os.Getenv(jobVariable)), &j) != nil {
		return
	}

	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() { // the parent closes our input when it is interrupted, or dies
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()

	send(e.search(ctx, j, stdout, func(name string) { send(reply{Database: name}) }))
	os.Exit(0)
}

func send(r reply) {
	encoded, _ := json.Marshal(r) // it has only strings and numbers
	_, _ = fmt.Fprintf(stdout, "%s%s\n", marker, encoded)
}

func (r *run) runChild(ctx context.Context, j job) (o outcome, err error) {
	encoded, _ := json.Marshal(j)
	cmd := exec.CommandContext(ctx, r.program)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	input, err := cmd.StdinPipe()
	if err != nil {
		return o, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return o, err
	}
	cmd.Stderr = cmd.Stdout
	cmd.Cancel = input.Close
	cmd.WaitDelay = 3 * time.Second

	if err := cmd.Start(); err != nil {
		return o, err
	}
	o.read(output)
	_ = cmd.Wait() // the reply says whether it has done its job
	if o.Result.Verdict == "" && o.Error == "" {
		o.exited = cmd.ProcessState.String()
	}
	return o, errors.Join(context.Cause(ctx), r.dropLeftovers(o.Database))
}

// read sorts output into replies and prints, until it ends.
func (o *outcome) read(output io.Reader) {
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		o.take(line)
		if err != nil {
			return
		}
	}
}

func (o *outcome) take(line string) {
	const mostKept = 10_000 // beyond that, each line takes the place of the last

	printed, replied, _ := strings.Cut(line, marker)
	printed = strings.TrimSpace(printed)
	if printed != "" {
		kept := o.prints[:min(len(o.prints), mostKept)]
		o.prints = append(kept, text.Short(story.WithNames(printed), 300))
	}
	_ = json.Unmarshal([]byte(replied), &o.reply) // most lines have none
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
