// Package explore searches a message handler, an HTTP route or a webhook for the schedule that breaks it.
//
// A schedule is one way in which things can go: this message comes twice, that
// consumer crashes before its commit. The explorer plays schedule after schedule
// on a real PostgreSQL, those with the fewest faults first, and checks your rule
// after each. If the rule fails, it tells that schedule as a story.
//
// Describe a [Subject] and pass it to [Test]. docs/explore.md is the manual.
//
// To read the code, start with run.go, which plays one schedule, and search.go, which chooses the next.
// Statements reach it through the proxy in internal/wire.
package explore

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/ledger"
)

// Subject is what to explore. It needs Migrate, and some work: Messages with a Handler,
// a Ledger or a Program; Requests with Routes; or Send.
//
// Several schedules are played at the same time, each in a database of its own.
// So these functions must keep nothing in variables that they share.
type Subject struct {
	Name string // for the report

	// Migrate makes the tables, and any rows that each schedule starts from. See [SQL] and [Migrations].
	Migrate func(context.Context, *sql.DB) error

	// Handler builds the handler when a process starts, and again after each
	// crash. What it keeps in variables is that process's memory. See [Plain].
	Handler func(*Process) message.NoPublishHandlerFunc

	// Ledger builds whole contracts in place of a handler. They run on a ledger,
	// with its receipts, retries, parking and external calls. See [Contracts].
	Ledger func(*Process) ledger.Config

	// Program is a webhook in any language, in place of all that is built in Go. Each message's payload is posted to it.
	Program *Program

	// Messages are distinct facts, in their usual order. The explorer makes the repeats. See [Event].
	Messages []*message.Message

	// SetID writes a new id into a copy of a message. The explorer has done so for
	// the UUID, for metadata that equals it, and for the id of a CloudEvent.
	SetID func(m *message.Message, id string)

	// Routes builds an HTTP handler when a process starts. Each of the Requests is sent to it until it is answered.
	Routes   func(*Process) http.Handler
	Requests []Request

	// Subscribers build the handlers that get what is published, by its topic.
	Subscribers map[string]func(*Process) message.NoPublishHandlerFunc
	// Forward delivers what is published to the Ledger's contracts that read its topic.
	Forward bool

	// Send is the sending side: a function that saves and publishes. It is called
	// once, and not again if it fails or crashes.
	Send func(context.Context, *Process) error

	// Background is one round of a worker, such as an outbox's forwarder, which does
	// all that is due. It runs after the other work and beside it, and again if it fails or crashes.
	Background func(context.Context, *Process) error

	Rule   Rule
	Bounds Bounds

	// Progress, unless nil, is told now and then how many schedules have been played.
	Progress func(schedules int)
}

// Test searches the subject, and fails the test with the story unless the rule holds.
//
// It starts a PostgreSQL of its own, unless $EXPLORE_POSTGRES_URL names one. If
// $EXPLORE_SCHEDULE holds a token, it plays that schedule alone.
func Test(t testing.TB, subject Subject) {
	t.Helper()
	url := strings.TrimSpace(os.Getenv("EXPLORE_POSTGRES_URL"))
	result, err := explore(t.Context(), url, subject, os.Getenv("EXPLORE_SCHEDULE"))
	if err != nil {
		t.Fatal(err)
	}

	report := result.String()
	if result.Token != "" {
		only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
		report += fmt.Sprintf("Again:     EXPLORE_SCHEDULE=%s go test -run '%s' %s", result.Token, only, packageFolder())
	}

	if result.Holds {
		t.Log("\n" + report)
	} else {
		t.Error("\n" + report)
	}
}

// Search is Test without a test. It makes databases of its own on the server at
// that URL, and drops them. With an empty URL it starts a server.
//
// An error means that the search could not be made. What is wrong with the handler is in the result.
func Search(ctx context.Context, postgresURL string, subject Subject) (Result, error) {
	return explore(ctx, postgresURL, subject, "")
}

// Replay plays the one schedule that a token names, and tells its story whether or not the rule holds.
func Replay(ctx context.Context, postgresURL string, subject Subject, token string) (Result, error) {
	if err := CheckToken(token); err != nil {
		return Result{}, err
	}
	return explore(ctx, postgresURL, subject, token)
}

// CheckToken refuses text that is no token.
func CheckToken(token string) error {
	_, err := parseToken(token)
	return err
}

// packageFolder is where the running test is, from the root of its module.
func packageFolder() string {
	info, _ := debug.ReadBuildInfo()
	if info == nil || info.Main.Path == "" {
		return "."
	}
	return "." + strings.TrimPrefix(strings.TrimSuffix(info.Path, ".test"), info.Main.Path)
}
