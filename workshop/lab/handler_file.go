package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/report"
)

// handlerFile is a participant's Go file. It is built in the place of exercise 1's
// answer, which gives a program that is both a bonus service and that exercise's checks.
type handlerFile struct {
	name     string // as the participant knows it
	path     string
	checkout string
}

const (
	exercise       = "workshop/exercises/1"
	exerciseFile   = exercise + "/exercise.go"
	largestHandler = 1 << 20
)

// findHandler's error tells a participant why there is no lane.
func findHandler(name string) (f handlerFile, err error) {
	if f.checkout, err = os.Getwd(); err != nil {
		return f, err
	}
	for {
		if _, err := os.Stat(filepath.Join(f.checkout, exercise, "main.go")); err == nil {
			break
		}
		if f.checkout == filepath.Dir(f.checkout) {
			return f, errors.New("it is built from Bonus Lab's source, and the lab was not started in a checkout: clone the project, and run make lab there")
		}
		f.checkout = filepath.Dir(f.checkout)
	}
	if _, err := exec.LookPath("go"); err != nil {
		return f, errors.New("it is built with Go, and go is not on the PATH: install it, and start the lab again")
	}
	f.name = cmp.Or(name, exerciseFile)
	f.path, err = filepath.Abs(cmp.Or(name, filepath.Join(f.checkout, exerciseFile)))
	return f, err
}

func (f handlerFile) read() (string, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, largestHandler+1))
	if len(source) > largestHandler {
		return "", fmt.Errorf("%s is larger than the limit of 1 MiB", f.name)
	}
	return strings.TrimPrefix(string(source), "\uFEFF"), err
}

// build compiles the source as it was read, so that what runs is what the page shows. Its error has the compiler's words.
func (f handlerFile) build(ctx context.Context, source, folder string) (program string, _ error) {
	program, answer, overlay := filepath.Join(folder, "bonus.exe"), filepath.Join(folder, "answer.go"), filepath.Join(folder, "overlay.json")
	// Positions name the participant's file, and no build tag excludes it: a solution.go will do.
	source = "//line " + f.path + ":1:1\n" + strings.Replace(source, "//go:build", "// go:build", 1)
	replaced := filepath.Join(f.checkout, exerciseFile)
	replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{replaced: answer}})
	if err := errors.Join(err, os.WriteFile(answer, []byte(source), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	build := command(ctx, "go", "build", "-tags", "exercise", "-overlay", overlay, "-buildvcs=false", "-ldflags", "-s -w", "-o", program, "./"+exercise)
	build.Dir, build.Env = f.checkout, append(os.Environ(), "GOTMPDIR="+folder)
	output, err := build.CombinedOutput()
	if _, said, hasHeading := strings.Cut(string(output), "/"+exercise+"\n"); hasHeading {
		output = []byte(said)
	}
	if err != nil {
		said := strings.NewReplacer(f.path, f.name, answer, f.name, replaced, f.name, exerciseFile, f.name).Replace(string(output))
		return "", errors.New(cmp.Or(strings.TrimSpace(said), err.Error()))
	}
	return program, nil
}

// search runs the exercise's checks, which the explorer makes.
func search(ctx context.Context, program, postgresURL string) (found report.Report, _ error) {
	var complaints strings.Builder
	checks := command(ctx, program, report.Flag)
	checks.Env, checks.Stderr = append(os.Environ(), "DEMO_POSTGRES_URL="+postgresURL), &complaints
	output, err := checks.Output()
	if err != nil {
		return found, fmt.Errorf("%w: %s", err, text.Short(complaints.String(), 1000))
	}
	err = json.Unmarshal(output, &found)
	return found, err
}

// command is interrupted when ctx ends, so that it can tidy up.
func command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 3*time.Second
	return cmd
}
