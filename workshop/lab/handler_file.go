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
	f.checkout, err = findCheckout()
	if err != nil {
		return f, err
	}
	if _, err := exec.LookPath("go"); err != nil {
		return f, errors.New("it is built with Go, and go is not on the PATH: install it, and start the lab again")
	}

	f.name = cmp.Or(name, exerciseFile)
	f.path, err = filepath.Abs(cmp.Or(name, filepath.Join(f.checkout, exerciseFile)))
	return f, err
}

// findCheckout looks for the project's top folder, from the working directory upwards.
func findCheckout() (string, error) {
	folder, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(folder, exercise, "main.go")); err == nil {
			return folder, nil
		}
		if folder == filepath.Dir(folder) {
			return "", errors.New("it is built from Bonus Lab's source, and the lab was not started in a checkout: " +
				"clone the project, and run make lab there")
		}
		folder = filepath.Dir(folder)
	}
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

// build compiles the source as it was read, so that what runs is what the page shows.
// Its error has the compiler's words.
func (f handlerFile) build(ctx context.Context, source, folder string) (program string, _ error) {
	// Positions name the participant's file, and no build tag excludes it: a solution.go will do.
	source = "//line " + f.path + ":1:1\n" + strings.Replace(source, "//go:build", "// go:build", 1)
	answer := filepath.Join(folder, "answer.go")
	if err := os.WriteFile(answer, []byte(source), 0o600); err != nil {
		return "", err
	}

	starter := filepath.Join(f.checkout, exerciseFile)
	overlay := filepath.Join(folder, "overlay.json")
	if err := writeOverlay(overlay, map[string]string{starter: answer}); err != nil {
		return "", err
	}

	program = filepath.Join(folder, "bonus.exe")
	build := command(ctx, "go", "build", "-tags", "exercise", "-overlay", overlay,
		"-buildvcs=false", "-ldflags", "-s -w", "-o", program, "./"+exercise)
	build.Dir = f.checkout
	build.Env = append(os.Environ(), "GOTMPDIR="+folder)
	output, err := build.CombinedOutput()
	if err != nil {
		rename := strings.NewReplacer(f.path, f.name, answer, f.name, starter, f.name, exerciseFile, f.name)
		said := rename.Replace(withoutHeading(string(output)))
		return "", errors.New(cmp.Or(strings.TrimSpace(said), err.Error()))
	}
	return program, nil
}

// writeOverlay writes the file for go build -overlay, which reads each value of replace in the place of its key.
func writeOverlay(file string, replace map[string]string) error {
	encoded, err := json.Marshal(struct{ Replace map[string]string }{Replace: replace})
	if err != nil {
		return err
	}
	return os.WriteFile(file, encoded, 0o600)
}

// withoutHeading drops the line in which the compiler names the package.
func withoutHeading(output string) string {
	if _, rest, found := strings.Cut(output, "/"+exercise+"\n"); found {
		return rest
	}
	return output
}

// search runs the exercise's checks, which the explorer makes.
func search(ctx context.Context, program, postgresURL string) (found report.Report, _ error) {
	var complaints strings.Builder
	checks := command(ctx, program, report.Flag)
	checks.Env = append(os.Environ(), "DEMO_POSTGRES_URL="+postgresURL)
	checks.Stderr = &complaints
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
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	return cmd
}
