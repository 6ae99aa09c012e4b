package main

import (
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"example.com/bonuslab/shared/text"
)

// taken are names that something else needs.
var taken = slices.Concat(
	[]string{"main", "init", "internal", "vendor", "testdata", "documentation"}, // Go
	[]string{"service"},           // the generated main.go
	[]string{"contracts", "http"}, // generated files
	[]string{"bus", "events", "idempotency", "ledger", "outbox", "variant"}, // shared tables
	[]string{"postgres", "template0", "template1", "nats", "null"},          // databases and compose.yaml
	[]string{"bin", "data", "dist"},                                         // folders that git ignores
)

func checkName(name string) error {
	if !regexp.MustCompile(`^[a-z][a-z0-9]{1,29}$`).MatchString(name) {
		return fmt.Errorf("the name becomes a Go package, so it takes 2 to 30 letters and digits, "+
			"such as referrals; found %s", text.Quote(name))
	}
	if token.IsKeyword(name) || types.Universe.Lookup(name) != nil || slices.Contains(taken, name) {
		return fmt.Errorf("the name %s has a meaning in Go, PostgreSQL or the shared packages; choose another", name)
	}
	return nil
}

// freePort is the first port after bonus's that no service and no container of the project names.
func freePort() int {
	files := []string{"compose.yaml"}
	programs, _ := filepath.Glob("cmd/*") // the pattern is sound
	for _, program := range programs {
		name := filepath.Base(program)
		files = append(files, filepath.Join(name, name+".go"), filepath.Join(program, "main.go"))
	}
	var named []byte
	for _, file := range files {
		content, _ := os.ReadFile(file) // one that is absent names no port
		named = append(named, content...)
	}
	port := 8083
	for regexp.MustCompile(`\b` + strconv.Itoa(port) + `\b`).Match(named) {
		port++
	}
	return port
}
