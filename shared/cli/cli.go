// Package cli is the command-line plumbing that the programs share.
//
// A program is a struct of commands, and a command is a struct of flags with a Run method, as the
// parser kong reads them. [Main] runs the one that the arguments name.
// [NewCommand] makes one for a service's definition. A command reports with [Print], which gives
// people a [Table], and a script JSON.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"os/user"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

// version is set by the linker in a release build.
var version string

// Program describes a command-line program.
type Program struct {
	Name, Description string
	Address           string            // where its service listens by default
	HelpValues        map[string]string // fill in ${name} in the help of its flags
	Commands          []Command         // beside those of its struct
}

// Command is a command that is chosen while the program runs, and so is no field of a struct.
type Command struct {
	Name   string
	option kong.Option
}

// NewCommand makes a command of a struct, as the package kong reads it. Its fields are
// flags or further commands, and its method Run(context.Context) error does the work.
func NewCommand[Struct any](name, help string) Command {
	return Command{Name: name, option: kong.DynamicCommand(name, help, "", new(Struct))}
}

// Main runs the command that the arguments name, and exits: 0 done, 1 failed
// or found something wrong, 2 wrong usage. Every flag has a variable, such as
// BONUS_DATABASE_URL. Ctrl-C or SIGTERM ends the command's context.
func Main[Commands any](p Program) {
	var commands Commands
	Run(p, commands)
}

// Run is Main for commands that already hold something, in fields that are not exported.
func Run[Commands any](p Program, commands Commands) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var grammar struct {
		Version  kong.VersionFlag `env:"-" help:"Print the version."`
		Commands Commands         `embed:""`
	}
	grammar.Commands = commands
	command, err := kong.Must(&grammar, p.options(ctx)...).Parse(os.Args[1:])
	if err != nil {
		about := p.Name
		if parsed, ok := errors.AsType[*kong.ParseError](err); ok && parsed.Context.Selected() != nil {
			about = parsed.Context.Selected().FullPath()
		}
		fail(p, 2, fmt.Errorf("%w\nRun %q for usage", err, about+" --help"))
	}
	if only, hasNoCommands := any(grammar.Commands).(runner); hasNoCommands {
		err = only.Run(ctx)
	} else {
		err = command.Run()
	}
	switch {
	case err == nil:
		stop()
	case web.HasStatus(err, http.StatusBadRequest):
		fail(p, 2, err)
	default:
		fail(p, 1, err)
	}
}

// runner is the struct of a program that is one command, with flags alone.
type runner interface{ Run(context.Context) error }

func (p Program) options(ctx context.Context) []kong.Option {
	options := []kong.Option{
		kong.Name(p.Name),
		kong.Description(p.Description),
		kong.DefaultEnvars(strings.ToUpper(p.Name)),
		kong.BindFor(ctx),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"address": p.Address, "user": userName(), "version": p.Name + " " + Version()},
		kong.Vars(p.HelpValues),
	}
	for _, c := range p.Commands {
		options = append(options, c.option)
	}
	return options
}

func fail(p Program, status int, err error) {
	fmt.Fprint(os.Stderr, p.Name, ": ")
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, text.Printable(line))
	}
	os.Exit(status)
}

// Version is the program's: the linker's, or else the module's, which under "go run" is "(devel)".
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version)
	}
	return version
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "unknown"
}

// Remote are the flags of a command that calls a running service.
type Remote struct {
	URL        string `default:"http://${address}" help:"Where the service runs."`
	AdminToken string `placeholder:"TOKEN" help:"The service's admin token."`
	Output     `embed:""`
}

// Client calls the service that the flags name.
func (r Remote) Client() web.Client {
	return web.Client{URL: strings.TrimSpace(r.URL), Token: strings.TrimSpace(r.AdminToken)}
}
