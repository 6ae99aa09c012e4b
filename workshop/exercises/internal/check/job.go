package check

import (
	"context"
	"database/sql"
	"io"
	"os"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/workshop/internal/answer/later"
	"example.com/bonuslab/workshop/internal/story"
)

// job is one search, or one replay.
type job struct {
	Check       int    // its index in the exercise
	Token       string // if set, play only this schedule
	Tables      string // SQL that makes the answer's own
	InProcesses bool
	PostgresURL string
}

// reply is what has come of a job.
type reply struct {
	Database   string         `json:",omitzero"` // the names of all that it makes start with this one's
	HasHandler bool           `json:",omitzero"` // its subject has, so that it can run in real processes
	Setting    story.Setting  `json:",omitzero"`
	Result     explore.Result `json:",omitzero"`
	Error      string         `json:",omitzero"`
}

// outcome is a reply, with what the answer has done beside it.
type outcome struct {
	reply
	prints []string
	exited string // how its process has ended, if that was before the result
}

// do gives a job to a child, unless the answer is a program of its own.
func (r *run) do(ctx context.Context, j job) (outcome, error) {
	j.PostgresURL = r.server.AdminURL()
	if r.Webhook == nil {
		return r.runChild(ctx, j)
	}

	var printed outcome
	output, input := io.Pipe()
	read := make(chan struct{})
	go func() {
		defer close(read)
		printed.read(output)
	}()
	found := r.search(ctx, j, input, func(string) {})
	_ = input.Close()
	<-read
	return outcome{reply: found, prints: printed.prints}, context.Cause(ctx)
}

// search does a job in this process. made is told the name of its first database.
func (e Exercise) search(ctx context.Context, j job, prints io.Writer, made func(database string)) reply {
	s := e.Checks[j.Check].Make()
	found := reply{Setting: s.Setting, HasHandler: s.Handler != nil}
	subject := s.Subject
	subject.Bounds.Time = 2 * time.Minute
	subject.Migrate = func(ctx context.Context, db *sql.DB) error {
		name, err := postgres.One[string](ctx, db, `SELECT current_database()`)
		if err != nil {
			return err
		}
		made(name)
		if err := s.Migrate(ctx, db); err != nil {
			return err
		}
		return postgres.Exec(ctx, db, j.Tables)
	}

	switch {
	case e.Webhook != nil:
		subject = asProgram(subject, e.Webhook, prints)
	case j.InProcesses && found.HasHandler:
		subject = asProgram(subject, webhookCommand(j.Check), prints)
	default:
		subject = inThisProcess(subject)
	}

	var err error
	if j.Token == "" {
		found.Result, err = explore.Search(ctx, j.PostgresURL, subject)
	} else {
		found.Result, err = explore.Replay(ctx, j.PostgresURL, subject, j.Token)
	}
	if err != nil {
		found.Error = err.Error()
	}
	return found
}

func asProgram(s explore.Subject, command []string, prints io.Writer) explore.Subject {
	s.Handler = nil
	s.Program = &explore.Program{Command: command, Output: prints}
	s.SetID = func(*message.Message, string) {} // the explorer itself finds the id of a CloudEvent
	return s
}

// inThisProcess plays one schedule at a time, since all share the answer's variables and its clock.
func inThisProcess(s explore.Subject) explore.Subject {
	s.Bounds.Databases = 1
	if build := s.Handler; build != nil {
		s.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
			later.Follow(p.Now)
			return build(p)
		}
	}
	if build := s.Ledger; build != nil {
		s.Ledger = func(p *explore.Process) ledger.Config {
			later.Follow(p.Now)
			return build(p)
		}
	}
	return s
}

// self is this program. An error is left for whoever runs it.
func self() string {
	program, _ := os.Executable()
	return program
}
