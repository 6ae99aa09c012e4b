// Package testbuild compiles the project's programs for a test that runs them.
package testbuild

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Programs runs go build with the arguments, and returns the folder that holds the programs.
func Programs(t *testing.T, arguments ...string) (folder string) {
	t.Helper()
	DependOnSources(t)
	folder = t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", folder, "-ldflags", "-s -w") // it links faster
	build.Args = append(build.Args, arguments...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, output)
	}
	return folder
}

// DependOnSources has go test run the test again after any change to the project. It would otherwise
// repeat a cached pass, since it knows only the packages that a test imports and the folders that it reads.
func DependOnSources(t *testing.T) {
	t.Helper()
	root, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		t.Fatal("find the module:", err)
	}
	// The walk reads each folder. One that it may not read, such as a server's data, holds no source.
	_ = filepath.WalkDir(strings.TrimSpace(string(root)), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return filepath.SkipDir
		}
		return nil
	})
}
