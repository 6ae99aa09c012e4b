package check

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/judge"
)

var (
	// AsJSON says that this program has been asked for its report alone.
	AsJSON = slices.Equal(os.Args[1:], []string{judge.Flag})

	stdout = os.Stdout // as it was before an answer could print
)

// Main is the whole program of an exercise. It exits unless the answer passes.
func (e Exercise) Main() {
	log.SetFlags(0) // without the time, a line that an answer logs in every schedule can be shown once
	e.serveIfWebhook()
	e.searchIfChild()
	if len(os.Args) > 1 && !AsJSON {
		fmt.Fprintf(os.Stderr, "An exercise takes no argument but %s.\n", judge.Flag)
		os.Exit(2)
	}

	if os.Getenv(judge.FirstCheckVariable) != "" {
		e.Checks = e.Checks[:1]
	}

	passed, err := e.runAndPrint()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The checks could not be finished:", err)
		os.Exit(1)
	}
	if !passed && !AsJSON {
		os.Exit(1)
	}
}

func (e Exercise) runAndPrint() (passed bool, _ error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var forPeople io.Writer = stdout
	if AsJSON {
		forPeople = io.Discard
	}
	report, err := e.Run(ctx, forPeople)
	if err != nil {
		return false, err
	}
	Print(forPeople, report)

	encoded, _ := json.Marshal(report) // it has only strings and numbers
	if AsJSON {
		fmt.Fprintf(stdout, "%s\n", encoded)
	}
	if file := os.Getenv(judge.FileVariable); file != "" {
		return report.Passed, os.WriteFile(file, encoded, 0o600)
	}
	return report.Passed, nil
}

// Print writes what follows the list of the checks.
func Print(w io.Writer, report judge.Report) {
	if told := report.String(); told != "" {
		fmt.Fprintf(w, "\n%s\n", told)
	}
	if report.Passed {
		fmt.Fprintf(w, "\nThe explorer tried %s in which things can go.\nPassed.\n", text.Count(report.Schedules, "way"))
	} else {
		fmt.Fprintln(w, "\nNot yet. The README beside the exercise has hints.")
	}
}
