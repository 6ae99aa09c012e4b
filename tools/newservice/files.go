package main

import (
	"bytes"
	"embed"
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

//go:embed template
var templates embed.FS

// service fills the templates.
type service struct {
	Name, Module string
	Port         int
}

// Prefix starts the names of its environment variables.
func (s service) Prefix() string { return strings.ToUpper(s.Name) }

func (s service) folders() []string { return []string{s.Name, "cmd/" + s.Name} }

// change is a file to write. before is nil for a new one.
type change struct {
	path          string
	before, after []byte
}

// plan works out every change, and makes none.
func (s service) plan() (changes []change, _ error) {
	for _, folder := range s.folders() {
		if _, err := os.Lstat(folder); err == nil {
			return nil, fmt.Errorf("%s exists already", folder)
		}
	}
	for _, file := range [][2]string{
		{"service.go", s.Name + "/" + s.Name + ".go"},
		{"contracts.go", s.Name + "/contracts.go"},
		{"handler.go", s.Name + "/on_user_registered.go"},
		{"forget.go", s.Name + "/forget.go"},
		{"http.go", s.Name + "/http.go"},
		{"openapi.yaml", s.Name + "/openapi.yaml"},
		{"test.go", s.Name + "/" + s.Name + "_test.go"},
		{"migration.sql", s.Name + "/migrations/001_users.sql"},
		{"main.go", "cmd/" + s.Name + "/main.go"},
	} {
		content, err := s.render(file[0])
		if err != nil {
			return nil, err
		}
		changes = append(changes, change{path: file[1], after: content})
	}
	deployment, err := s.planDeployment()
	return append(changes, deployment...), err
}

func (s service) render(name string) ([]byte, error) {
	var rendered bytes.Buffer
	err := template.Must(template.ParseFS(templates, "template/"+name+".tmpl")).Execute(&rendered, s)
	if err != nil || !strings.HasSuffix(name, ".go") {
		return rendered.Bytes(), err
	}
	return format.Source(rendered.Bytes())
}

// apply makes all of the changes or, if one fails, takes them back.
func (s service) apply(changes []change) error {
	for i, c := range changes {
		if err := c.write(); err != nil {
			s.undo(changes[:i+1])
			return err
		}
	}
	return nil
}

func (c change) write() error {
	if err := os.MkdirAll(filepath.Dir(c.path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(c.path, c.after, 0o644)
}

// undo goes on after an error, which the file that could not be written is likely to give again.
func (s service) undo(changes []change) {
	for _, c := range changes {
		if c.before != nil {
			_ = os.WriteFile(c.path, c.before, 0o644)
		}
	}
	for _, folder := range s.folders() {
		_ = os.RemoveAll(folder)
	}
}
