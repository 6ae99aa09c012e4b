package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	. "example.com/bonuslab/shared/pgtest"
)

const compose = `x-service: &service
  build: .

services: # ours
  shop:
    ports: ["8084:80"]
`

// inProject goes to a small project of the test's own.
func inProject(t *testing.T, edit func(string) string) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"compose.yaml":         compose,
		"Dockerfile":           "RUN go build -o /out/ ./cmd/registration ./cmd/bonus\n",
		"deploy/databases.sql": "CREATE DATABASE bonus;\nCREATE DATABASE reports;\n",
		"cmd/bonus/main.go":    "package main\n",
	} {
		Check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		Check(t, os.WriteFile(name, []byte(edit(content)), 0o644))
	}
	Check(t, os.WriteFile("go.mod", []byte("module example.org/ours\n"), 0o644))
}

func asItIs(content string) string { return content }

func create(name string) error {
	c := command{Name: name}
	if err := c.Validate(); err != nil {
		return err
	}
	return c.Run()
}

// project is every file and folder.
func project(t *testing.T) map[string]string {
	all := map[string]string{}
	Check(t, fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(name) // a folder has none
		all[name] = string(content)
		return err
	}))
	return all
}

func TestEachServiceGetsAPortAContainerAndADatabase(t *testing.T) {
	asOnWindows := func(content string) string { return "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n") }
	for lineEnd, edit := range map[string]func(string) string{"\n": asItIs, "\r\n": asOnWindows} {
		inProject(t, edit)
		Check(t, create(" Order "))
		Check(t, create("mail"))
		files := project(t)
		var parsed struct {
			Services map[string]struct{ Ports []string }
		}
		Check(t, yaml.Unmarshal([]byte(files["compose.yaml"]), &parsed))
		for name, port := range map[string]string{"order": "8083", "mail": "8085"} {
			Equal(t, name+"'s ports", parsed.Services[name].Ports, []string{"127.0.0.1:" + port + ":" + port})
			Contains(t, files[name+"/"+name+".go"], "127.0.0.1:"+port)
			Contains(t, files["deploy/databases.sql"], `CREATE DATABASE "`+name+`";`+lineEnd)
		}
		Contains(t, files["Dockerfile"], "./cmd/bonus ./cmd/order ./cmd/mail"+lineEnd)
	}
}

func TestABadOrTakenNameChangesNothing(t *testing.T) {
	inProject(t, asItIs)
	before := project(t)
	for name, cause := range map[string]string{
		"":           "2 to 30 letters",
		"../up":      "2 to 30 letters",
		"my-service": "2 to 30 letters",
		"type":       "choose another",
		"new":        "choose another",
		"postgres":   "choose another",
		"bonus":      "cmd/bonus exists",
		"deploy":     "deploy exists",
		"shop":       `"shop" already defined`,
		"reports":    "has a database reports",
	} {
		Refused(t, create(name), cause)
		Equal(t, "the project after "+name, project(t), before)
	}
}

func TestAFileThatCannotBeWrittenUndoesTheOthers(t *testing.T) {
	inProject(t, asItIs)
	before := project(t)
	s := service{Name: "mail", Module: "example.org/ours", Port: 8083}
	Refused(t, s.apply(append(Must(s.plan())(t), change{path: "go.mod/in the way"})), "go.mod")
	Equal(t, "the project", project(t), before)
}

func TestEveryNameThatTheGeneratedProgramUsesIsTaken(t *testing.T) {
	s := service{Name: "mail", Module: "example.org/ours"}
	file := Must(parser.ParseFile(token.NewFileSet(), "", Must(s.render("main.go"))(t), 0))(t)
	for _, imported := range file.Imports {
		if name := path.Base(strings.Trim(imported.Path.Value, `"`)); name != s.Name {
			Refused(t, checkName(name), "choose another")
		}
	}
	for node := range ast.Preorder(file) {
		if declared, isType := node.(*ast.TypeSpec); isType {
			Refused(t, checkName(declared.Name.Name), "choose another")
		}
	}
}
