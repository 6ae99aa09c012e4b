package embeddedpg

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const oldestMajor = 15

// usualPlaces are where packages put PostgreSQL when they leave it off PATH.
var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin/postgres",
	"/usr/pgsql-*/bin/postgres",
	"/opt/homebrew/opt/postgresql*/bin/postgres",
	"/usr/local/opt/postgresql*/bin/postgres",
	"/Applications/Postgres.app/Contents/Versions/*/bin/postgres",
	`C:\Program Files\PostgreSQL\*\bin\postgres.exe`,
}

var versionNumber = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// installed finds a PostgreSQL on this machine. Without one, the library downloads its own.
func installed(ctx context.Context) (prefix, version string) {
	candidates := []string{"postgres"}
	for _, pattern := range usualPlaces {
		found, _ := filepath.Glob(pattern)
		slices.Reverse(found)
		candidates = append(candidates, found...)
	}
	for _, candidate := range candidates {
		program, err := exec.LookPath(candidate)
		if err == nil {
			program, err = filepath.EvalSymlinks(program)
		}
		if err != nil {
			continue
		}
		prefix = filepath.Dir(filepath.Dir(program))
		if os.Geteuid() == 0 && (prefix == "/usr" || prefix == "/usr/local") {
			continue // under root the library copies the whole prefix
		}
		output, _ := exec.CommandContext(ctx, program, "--version").Output()
		if match := versionNumber.FindSubmatch(output); match != nil {
			if major, _ := strconv.Atoi(string(match[1])); major >= oldestMajor {
				return prefix, string(match[1]) + ".0"
			}
		}
	}
	return "", ""
}

// supervisor finds the library's helper, which stops PostgreSQL when this
// process dies: beside an installed program, or built from a checkout.
// Without one, the library downloads it.
func supervisor(ctx context.Context) string {
	const name = "embedded-postgres"
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return beside
		}
	}
	built, _ := exec.CommandContext(ctx, "go", "tool", "-n", name).Output()
	return strings.TrimSpace(string(built))
}
