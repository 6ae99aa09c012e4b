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
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/answer"
	"example.com/bonuslab/workshop/internal/judge"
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
	a := answer.Answer{
		Folder:  filepath.Join(f.checkout, exercise),
		Tags:    "exercise",
		Replace: map[string]string{path.Base(exerciseFile): source},
	}
	program, err := a.Build(ctx, folder)
	if err != nil {
		return "", errors.New(f.rename(a.Folder, err.Error()))
	}
	return program, nil
}

// rename calls the file as the participant does. The compiler writes a path from its folder, if that is shorter.
func (f handlerFile) rename(folder, said string) string {
	relative, _ := filepath.Rel(folder, f.path) // both are absolute
	lines := strings.Split(said, "\n")
	for i, line := range lines {
		for _, name := range []string{f.path, relative, "./" + relative, "./" + path.Base(exerciseFile)} {
			if rest, found := strings.CutPrefix(line, name+":"); found {
				lines[i] = f.name + ":" + rest
			}
		}
	}
	return strings.Join(lines, "\n")
}

// runChecks runs those of the exercise. With the variables of judge, it may be told to run fewer.
func runChecks(ctx context.Context, program, postgresURL string, variables ...string) (found judge.Report, _ error) {
	var complaints strings.Builder
	checks := answer.Command(ctx, program, judge.Flag)
	checks.Env = slices.Concat(os.Environ(), variables, []string{"DEMO_POSTGRES_URL=" + postgresURL})
	checks.Stderr = &complaints
	output, err := checks.Output()
	if err != nil {
		return found, fmt.Errorf("%w: %s", err, text.Short(complaints.String(), 1000))
	}
	err = json.Unmarshal(output, &found)
	return found, err
}
