// Newservice creates a small service in the shape of bonus. Run it in the project's root.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"example.com/bonuslab/shared/cli"
)

type command struct {
	Name string `arg:"" help:"The service's name, such as referrals."`
}

func main() {
	cli.Main[struct {
		Create command `cmd:"" default:"withargs" help:"Create the service (the default)."`
	}](cli.Program{Name: "newservice", Description: "Creates a service that consumes user.registered."})
}

func (c *command) Validate() error {
	c.Name = strings.ToLower(strings.TrimSpace(c.Name))
	return checkName(c.Name)
}

func (c *command) Run() error {
	module, err := exec.Command("go", "list", "-m").Output()
	if _, missing := os.Stat("go.mod"); err != nil || missing != nil {
		return errors.New("run this in the project's root, beside go.mod")
	}
	s := service{Name: c.Name, Module: strings.TrimSpace(string(module)), Port: freePort()}
	changes, err := s.plan()
	if err != nil {
		return fmt.Errorf("%w; nothing was written", err)
	}
	if err := s.apply(changes); err != nil {
		return fmt.Errorf("%w; nothing was written", err)
	}
	for _, c := range changes {
		if c.before == nil {
			fmt.Println("created", c.path)
		} else {
			fmt.Println("changed", c.path)
		}
	}
	fmt.Printf(`
It listens on port %d. As an example, it notes each user's referral code.
docs/tutorial.md turns that into an event-sourced service. Next:
  go test ./%s
  make run NAME=%[2]s    # while make up runs in another terminal
`, s.Port, s.Name)
	return nil
}
