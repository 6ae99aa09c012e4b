// Newservice creates a small service in the shape of bonus. Run it in the project's root.
package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/text"
)

//go:embed template
var templates embed.FS

type command struct {
	Name string `arg:"" help:"The service's name, such as referrals."`
}

func main() {
	cli.Main[struct {
		Create command `cmd:"" default:"withargs" help:"Create the service (the default)."`
	}](cli.Program{Name: "newservice", Description: "Creates a service that consumes user.registered."})
}

// taken are names that the generated files, or Go itself, need for something else.
var taken = []string{
	"main", "init", "internal", "vendor", "testdata", "context", "testing", "cli", "operator", "service",
	"events", "ledger", "pgtest", "servicetest", "commands", "serve", "migrate", "error", "string", "config", "ctx", "bus", "idempotency", "outbox", "variant",
}

func (c *command) Validate() error {
	c.Name = strings.ToLower(strings.TrimSpace(c.Name))
	if !regexp.MustCompile(`^[a-z][a-z0-9]{1,29}$`).MatchString(c.Name) {
		return fmt.Errorf("the name becomes a Go package, so it takes 2 to 30 letters and digits, such as referrals; found %s", text.Quote(c.Name))
	}
	if token.IsKeyword(c.Name) || slices.Contains(taken, c.Name) {
		return fmt.Errorf("Go or the shared packages use the name %s; choose another", c.Name) //nolint:staticcheck // a proper noun
	}
	return nil
}

func (c *command) Run() error {
	module, err := exec.Command("go", "list", "-m").Output()
	if _, missing := os.Stat("go.mod"); err != nil || missing != nil {
		return errors.New("run this in the project's root, beside go.mod")
	}
	for _, folder := range []string{c.Name, filepath.Join("cmd", c.Name)} {
		if _, err := os.Stat(folder); err == nil {
			return fmt.Errorf("%s exists already; nothing was written", folder)
		}
	}
	values := map[string]string{"Name": c.Name, "Module": strings.TrimSpace(string(module))}
	for _, file := range [][2]string{
		{"service.go", c.Name + "/" + c.Name + ".go"},
		{"handler.go", c.Name + "/on_user_registered.go"},
		{"test.go", c.Name + "/" + c.Name + "_test.go"},
		{"migration.sql", c.Name + "/migrations/001_referred_users.sql"},
		{"main.go", "cmd/" + c.Name + "/main.go"},
	} {
		if err := write(file[0], file[1], values); err != nil {
			return err
		}
		fmt.Println("created", file[1])
	}
	fmt.Printf("\nAs an example, it notes each user's referral code. Replace that with your own.\nNext:\n  go test ./%s\n  go run ./cmd/%[1]s serve --help\n", c.Name)
	return nil
}

func write(name, path string, values map[string]string) error {
	var rendered bytes.Buffer
	err := template.Must(template.ParseFS(templates, "template/"+name+".tmpl")).Execute(&rendered, values)
	content := rendered.Bytes()
	if err == nil && strings.HasSuffix(name, ".go") {
		content, err = format.Source(content)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
