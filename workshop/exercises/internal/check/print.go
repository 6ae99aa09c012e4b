package check

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/text"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/report"
)

var (
	asJSON = slices.Equal(os.Args[1:], []string{report.Flag})
	stdout = os.Stdout
)

// An answer can print before main, in an init function. This one runs earlier still.
func init() {
	if asJSON {
		os.Stdout = os.Stderr
	}
}

// print writes the report, for a person or as JSON.
func (r *run) print() error {
	if asJSON {
		return json.NewEncoder(stdout).Encode(r.Report)
	}

	var paragraphs []string
	if len(r.Story) > 0 {
		paragraphs = append(paragraphs, table(r.Story))
	}
	if len(r.Prints) > 0 {
		heading := "Your code printed:"
		if r.Passed {
			heading = "Your code ran many times. It printed these lines, which are shown once each:"
		}
		paragraphs = append(paragraphs, heading+"\n  "+strings.Join(r.Prints, "\n  "))
	}
	switch {
	case r.Passed && r.fellBack:
		paragraphs = append(paragraphs, "Passed.")
	case r.Passed:
		tried := fmt.Sprintf("The explorer tried %s in which things can go.", text.Count(r.Schedules, "way"))
		paragraphs = append(paragraphs, tried+"\nPassed.")
	default:
		paragraphs = append(paragraphs, wrap(r.Problem), "Not yet. The README beside the exercise has hints.")
	}

	_, err := fmt.Fprintf(stdout, "\n%s\n", strings.Join(paragraphs, "\n\n"))
	return err
}

// save writes the report to a file too, if the program that started this one has asked for that.
func (r *run) save() error {
	file := os.Getenv(report.FileVariable)
	if file == "" {
		return nil
	}
	encoded, _ := json.Marshal(r.Report) // it has only strings and numbers
	return os.WriteFile(file, encoded, 0o600)
}

// table is the story as the explorer draws it, without the lines above and below.
func table(story []explore.Step) string {
	return strings.Split(explore.Result{Verdict: explore.Failed, Story: story}.String(), "\n\n")[1]
}

func wrap(paragraphs string) string {
	var lines []string
	for paragraph := range strings.SplitSeq(paragraphs, "\n") {
		for line := range strings.SplitSeq(pretty.WrapSoft(paragraph, 79), "\n") {
			lines = append(lines, strings.TrimRight(line, " "))
		}
	}
	return strings.Join(lines, "\n")
}

const mostPrints = 20

func firstPrints(prints []string) []string {
	if len(prints) > mostPrints {
		return append(prints[:mostPrints:mostPrints], "… and more")
	}
	return prints
}

func distinct(lines []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(lines, func(line string) bool {
		again := seen[line]
		seen[line] = true
		return again
	})
}
