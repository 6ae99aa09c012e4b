package embeddedpg

import (
	"context"
	"errors"
	"fmt"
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

// neededPrograms are those that the library runs.
var neededPrograms = []string{"postgres", "initdb", "pg_ctl", "psql", "createdb"}

// installation is a PostgreSQL that runs on this machine.
type installation struct {
	bin   string
	major int
}

// findPostgres prefers PATH to the usual places, and those to a download.
// Kept data needs its own major version; with 0, any supported one will do.
func (p *process) findPostgres(ctx context.Context, major int) (installation, error) {
	var passedOver []string
	for _, program := range candidates() {
		found, err := inspect(ctx, program, major)
		if err == nil {
			return found, nil
		}
		passedOver = append(passedOver, fmt.Sprintf("%s %v", program, err))
	}

	why := "none is on PATH or in the usual places"
	if len(passedOver) > 0 {
		why = strings.Join(slices.Compact(passedOver), "; ")
	}
	found, err := p.download(ctx, major, why)
	if err != nil {
		return installation{}, fmt.Errorf("no installed PostgreSQL will do: %s\n%w\n%s", why, err, installAdvice(major))
	}
	return found, nil
}

func installAdvice(major int) string {
	if major != 0 {
		return fmt.Sprintf("Put PostgreSQL %d on PATH, or keep the data in a new folder.", major)
	}
	return "Install PostgreSQL 15 or newer (apt install postgresql, brew install postgresql@17, " +
		"or winget install PostgreSQL.PostgreSQL.17), or give the demo --postgres-url."
}

func candidates() []string {
	var programs []string
	if onPath, err := exec.LookPath("postgres"); err == nil {
		programs = append(programs, onPath)
	}
	for _, pattern := range usualPlaces {
		found, _ := filepath.Glob(pattern) // it fails only for a bad pattern
		slices.Reverse(found)
		programs = append(programs, found...)
	}
	return programs
}

// inspect finds a program's installation. Its errors read on from the program's name.
func inspect(ctx context.Context, program string, wanted int) (installation, error) {
	major, err := majorOf(ctx, program)
	if err != nil {
		return installation{}, fmt.Errorf("does not run: %w", err)
	}
	if major < oldestMajor {
		return installation{}, fmt.Errorf("is version %d, and the oldest that works is %d", major, oldestMajor)
	}
	if wanted != 0 && major != wanted {
		return installation{}, fmt.Errorf("is version %d, and the kept data needs %d", major, wanted)
	}

	bin, err := realFolder(ctx, program, major)
	if err != nil {
		return installation{}, fmt.Errorf("cannot be traced: %w", err)
	}
	for _, name := range neededPrograms {
		if _, err := exec.LookPath(filepath.Join(bin, name)); err != nil {
			return installation{}, fmt.Errorf("has no %s beside it", name)
		}
	}
	return installation{bin: bin, major: major}, nil
}

var versionNumber = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

func majorOf(ctx context.Context, program string) (int, error) {
	output, err := exec.CommandContext(ctx, program, "--version").CombinedOutput()
	said := strings.TrimSpace(string(output))
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, said)
	}
	match := versionNumber.FindStringSubmatch(said)
	if match == nil {
		return 0, errors.New("it gives its version as " + strconv.Quote(said))
	}
	return strconv.Atoi(match[1])
}

// realFolder sees through a link, and through a version manager's shim. A shim
// works only with the user's home and working folder, and the server gets its own.
func realFolder(ctx context.Context, program string, major int) (string, error) {
	// A pg_config may belong to a client library of another version.
	bin := configuredFolder(ctx, filepath.Join(filepath.Dir(program), "pg_config"))
	if bin != "" && hasMajor(ctx, bin, major) {
		return bin, nil
	}
	target, err := filepath.EvalSymlinks(program)
	if err != nil {
		return "", err
	}
	return filepath.Dir(target), nil
}

// configuredFolder is "" if there is no such pg_config.
func configuredFolder(ctx context.Context, pgConfig string) string {
	output, err := exec.CommandContext(ctx, pgConfig, "--bindir").Output()
	if err != nil {
		return ""
	}
	return filepath.Clean(strings.TrimSpace(string(output)))
}

func hasMajor(ctx context.Context, bin string, wanted int) bool {
	major, err := majorOf(ctx, filepath.Join(bin, "postgres"))
	return err == nil && major == wanted
}

const supervisorName = "embedded-postgres"

// supervisor finds the library's helper, which stops PostgreSQL when this
// process dies: beside an installed program, or built from a checkout.
// Without one, the library downloads it.
func supervisor(ctx context.Context) string {
	if beside, err := besideThisProgram(supervisorName); err == nil {
		return beside
	}
	built, _ := exec.CommandContext(ctx, "go", "tool", "-n", supervisorName).Output()
	return strings.TrimSpace(string(built))
}

func besideThisProgram(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(filepath.Dir(self), name))
}
