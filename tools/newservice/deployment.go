package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// planDeployment gives the service a container, a place in the image and a database.
// A team may have deleted these files.
func (s service) planDeployment() (changes []change, _ error) {
	for _, file := range []struct {
		path string
		edit func(string) (string, error)
	}{{"compose.yaml", s.addContainer}, {"Dockerfile", s.addToImage}, {"deploy/databases.sql", s.addDatabase}} {
		before, err := os.ReadFile(file.path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		after, err := file.edit(strings.ReplaceAll(string(before), "\r\n", "\n"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.path, err)
		}
		if strings.Contains(string(before), "\r\n") {
			after = strings.ReplaceAll(after, "\n", "\r\n")
		}
		changes = append(changes, change{path: file.path, before: before, after: []byte(after)})
	}
	return changes, nil
}

// addContainer edits the text, which keeps its comments and its layout, and reads the result as a check.
func (s service) addContainer(compose string) (string, error) {
	entry, err := s.render("compose.yaml")
	if err != nil {
		return "", err
	}
	compose, found := insertAfter(compose, `(?m)^\x{FEFF}?services:[ \t]*(#.*)?\n`, string(entry))
	if !found {
		return "", errors.New(`it has no line "services:"`)
	}
	var parsed struct {
		Services map[string]struct{ Command yaml.Node }
	}
	if err := yaml.Unmarshal([]byte(compose), &parsed); err != nil {
		return "", fmt.Errorf("it cannot take a service %s: %w", s.Name, err)
	}
	return compose, nil
}

func (s service) addToImage(dockerfile string) (string, error) {
	if strings.Contains(dockerfile, "./cmd/...") {
		return dockerfile, nil
	}
	dockerfile, found := insertAfter(dockerfile, `(?m)^[^#\n]*go build.* \./cmd/\w+`, " ./cmd/"+s.Name)
	if !found {
		return "", errors.New(`it has no line with "go build" and "./cmd/NAME"`)
	}
	return dockerfile, nil
}

func (s service) addDatabase(script string) (string, error) {
	if regexp.MustCompile(`(?i)DATABASE\s+"?` + s.Name + `\b`).MatchString(script) {
		return "", fmt.Errorf("it has a database %s already", s.Name)
	}
	// The quotes allow a name such as order.
	return strings.TrimSuffix(script, "\n") + "\nCREATE DATABASE \"" + s.Name + "\";\n", nil
}

func insertAfter(text, pattern, addition string) (_ string, found bool) {
	at := regexp.MustCompile(pattern).FindStringIndex(text)
	if at == nil {
		return text, false
	}
	return text[:at[1]] + addition + text[at[1]:], true
}
