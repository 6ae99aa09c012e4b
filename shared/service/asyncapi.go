package service

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/asyncapi"
	"example.com/bonuslab/shared/ledger"
)

// Message names one version of one type of message.
type Message struct {
	Type    string // such as bonus.spent
	Version int
}

// asyncAPI describes what the service reads and publishes. If enabled is empty, all contracts run.
func (d Definition) asyncAPI(enabled []string) ([]byte, error) {
	document := asyncapi.New(d.Name, d.Description, d.Schemas)
	for _, contract := range d.contracts() {
		terms := ledger.TermsOf(contract)
		names := func(typed string) bool { return strings.EqualFold(strings.TrimSpace(typed), terms.Name) }
		runs := terms.AlwaysRuns || len(enabled) == 0 || slices.ContainsFunc(enabled, names)
		if err := document.Receive(terms, runs); err != nil {
			return nil, err
		}
	}
	for _, m := range d.Publishes {
		if m.Type == "" || m.Version < 1 {
			return nil, fmt.Errorf("each of the definition's Publishes needs a type, and a version from 1; found %+v", m)
		}
		if err := document.Send(m.Type, m.Version); err != nil {
			return nil, err
		}
	}
	return document.YAML()
}

func (s *Service) serveAsyncAPI(c echo.Context) error {
	return c.Blob(http.StatusOK, "application/yaml", s.asyncAPI)
}

type asyncAPICommand struct{ definition Definition }

// Run needs no database, so a build can ask each program.
func (c asyncAPICommand) Run() error {
	document, err := c.definition.asyncAPI(c.definition.Enabled)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(document)
	return err
}
