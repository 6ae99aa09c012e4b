// Package embeddedpg gives tests and demos a real PostgreSQL without set-up.
//
// [Start] runs a throwaway server: an installed PostgreSQL 15 or newer, or else a download. [Server.Create] makes
// an empty database on it. In a test, the package pgtest does both for you.
package embeddedpg

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"example.com/bonuslab/internal/pgurl"
	"example.com/bonuslab/shared/postgres"
)

// Options say which server to use. The zero value starts a throwaway one.
type Options struct {
	URL      string            // an existing server to use instead
	Dir      string            // where to keep the data between runs
	Durable  bool              // fsync, although the data is thrown away
	Settings map[string]string // more server settings
}

// Server is a PostgreSQL in which to create databases. An embedded one stops
// when this process ends, however it ends.
type Server struct {
	Admin *sql.DB

	url     url.URL
	process *process // nil for an existing server
	created sync.Map // names of the databases that Close drops
}

// Start starts or reaches the server. The caller closes it.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{}
	address := options.URL
	if address == "" {
		started, err := startProcess(ctx, options)
		if err != nil {
			return nil, err
		}
		s.process = started
		address = started.url
	}
	if err := s.connect(ctx, address); err != nil {
		return nil, errors.Join(fmt.Errorf("PostgreSQL: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) connect(ctx context.Context, address string) error {
	parsed, err := pgurl.Parse(address)
	if err != nil {
		return err
	}
	s.url = *parsed
	s.Admin, err = postgres.OpenURL(ctx, address)
	return err
}

// URL is the address of one of the server's databases.
func (s *Server) URL(database string) string {
	u := s.url
	u.Path = "/" + database
	return u.String()
}

// AdminURL is the address of the database that Admin is connected to.
func (s *Server) AdminURL() string { return s.url.String() }

// Ensure creates the named database unless it exists. Close leaves it.
func (s *Server) Ensure(ctx context.Context, name string) error {
	exists, err := postgres.One[bool](ctx, s.Admin, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name)
	if err != nil {
		return fmt.Errorf("create database %s: %w", name, err)
	}
	if exists {
		return nil
	}
	if err := postgres.Exec(ctx, s.Admin, `CREATE DATABASE "`+name+`"`); err != nil {
		return fmt.Errorf("create database %s: %w", name, err)
	}
	return nil
}

// Create makes an empty database that lasts until Drop or Close, and returns its name.
func (s *Server) Create(ctx context.Context, purpose string) (string, error) {
	return s.create(ctx, "bonuslab_"+purpose, "template1")
}

// Clone is Create for a copy of a database to which nobody is connected.
func (s *Server) Clone(ctx context.Context, original string) (string, error) {
	return s.create(ctx, original, original)
}

func (s *Server) create(ctx context.Context, prefix, template string) (string, error) {
	name := prefix + "_" + strings.ToLower(rand.Text()[:10])
	s.created.Store(name, true)
	statement := `CREATE DATABASE "` + name + `" TEMPLATE "` + template + `"`
	// A creation that is given up half-way could finish after Close has dropped the rest.
	if err := postgres.Exec(context.WithoutCancel(ctx), s.Admin, statement); err != nil {
		return name, fmt.Errorf("create database %s: %w", name, err)
	}
	return name, nil
}

// Drop removes a database that Create made.
func (s *Server) Drop(name string) error {
	s.created.Delete(name)
	return postgres.Exec(context.Background(), s.Admin, `DROP DATABASE IF EXISTS "`+name+`" WITH (FORCE)`)
}

// Program is the path of a tool that came with the embedded server, such as pg_dump.
func (s *Server) Program(name string) string {
	return filepath.Join(s.process.bin, name)
}

// Close stops an embedded server, or drops what Create made in an existing one.
func (s *Server) Close() (err error) {
	if s.process == nil {
		for name := range s.created.Range {
			err = errors.Join(err, s.Drop(name.(string)))
		}
	}
	if s.Admin != nil {
		err = errors.Join(err, s.Admin.Close())
	}
	if s.process != nil {
		err = errors.Join(err, s.process.close())
	}
	return err
}
