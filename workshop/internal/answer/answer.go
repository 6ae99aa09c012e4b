// Package answer compiles a participant's answer to an exercise, with a clock that the checks can move.
package answer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"example.com/bonuslab/workshop/internal/answer/later"
)

// Answer is a main package. Its files stay as they are: the compiler gets their changes as an overlay.
type Answer struct {
	Folder  string // the absolute path
	Tags    string
	Replace map[string]string // the source to take in the place of a file, by its name in the folder
}

// ReadsClock says that one of its files asks the package time for the present.
func (a Answer) ReadsClock() bool {
	for _, source := range a.sources() {
		if withLaterClock(source) != source {
			return true
		}
	}
	return false
}

// sources leaves out what cannot be read, of which the compiler will tell.
func (a Answer) sources() map[string]string {
	sources := map[string]string{}
	files, _ := os.ReadDir(a.Folder)
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".go" {
			source, _ := os.ReadFile(filepath.Join(a.Folder, file.Name()))
			sources[file.Name()] = string(source)
		}
	}
	for name, source := range a.Replace {
		sources[name] = source
	}
	return sources
}

var laterPackage = reflect.TypeFor[later.Clock]().PkgPath()

// Build writes the program into a folder of the caller's. Its error has the compiler's words.
func (a Answer) Build(ctx context.Context, into string) (program string, _ error) {
	overlay, rename, err := a.writeOverlay(into)
	if err != nil {
		return "", err
	}

	program = filepath.Join(into, "answer.exe")
	build := Command(ctx, "go", "build", "-tags", a.Tags, "-overlay", overlay, "-buildvcs=false",
		"-ldflags", "-s -w -X "+laterPackage+".overlaid=yes", "-o", program, ".")
	build.Dir = a.Folder
	build.Env = append(os.Environ(), "GOTMPDIR="+into)
	output, err := build.CombinedOutput()
	if err != nil {
		said := strings.TrimSpace(rename.Replace(withoutHeading(string(output))))
		return "", errors.New(cmp.Or(said, err.Error()))
	}
	return program, nil
}

// writeOverlay writes the file for go build -overlay. rename turns the name of each copy into that of its original.
func (a Answer) writeOverlay(into string) (file string, rename *strings.Replacer, _ error) {
	replace := map[string]string{}
	var names []string
	for name, source := range a.sources() {
		changed := withLaterClock(source)
		if _, isReplaced := a.Replace[name]; !isReplaced && changed == source {
			continue
		}
		copied := filepath.Join(into, name)
		if err := os.WriteFile(copied, []byte(changed), 0o600); err != nil {
			return "", nil, err
		}
		replace[filepath.Join(a.Folder, name)] = copied
		names = append(names, copied, "./"+name)
	}

	encoded, err := json.Marshal(struct{ Replace map[string]string }{Replace: replace})
	if err != nil {
		return "", nil, fmt.Errorf("write the overlay: %w", err)
	}
	file = filepath.Join(into, "overlay.json")
	return file, strings.NewReplacer(names...), os.WriteFile(file, encoded, 0o600)
}

// withoutHeading drops the line in which the compiler names the package.
func withoutHeading(output string) string {
	if heading, rest, found := strings.Cut(output, "\n"); found && strings.HasPrefix(heading, "# ") {
		return rest
	}
	return output
}

// Command is interrupted when ctx ends, so that it can tidy up.
func Command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	return cmd
}
