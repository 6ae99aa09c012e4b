// Package embeddedpg gives tests and demos a real PostgreSQL without set-up.
package embeddedpg

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres/v2"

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

	url      url.URL
	embedded *embedded.EmbeddedPostgres
	created  sync.Map // names of the databases that Close drops
}

// Start starts or reaches the server. The caller closes it.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{}
	address := options.URL
	if address == "" {
		forgetUsersSettings()
		config, err := configure(ctx, options)
		if err != nil {
			return nil, err
		}
		s.embedded = embedded.NewDatabase(config)
		// The server lives as long as this context, so ctx may end it only while it starts.
		life, end := context.WithCancel(context.WithoutCancel(ctx))
		detach := context.AfterFunc(ctx, end)
		if err := s.embedded.StartContext(life); !detach() {
			_ = s.Close() // it may have started just then
			return nil, ctx.Err()
		} else if err != nil {
			return nil, fmt.Errorf("start PostgreSQL: %w\n%s", err, advice(options))
		}
		address = s.embedded.ConnectionURL()
	}
	var err error
	if s.Admin, err = postgres.OpenURL(ctx, address); err != nil {
		return nil, errors.Join(fmt.Errorf("PostgreSQL: %w", err), s.Close())
	}
	parsed, err := pgurl.Parse(address)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.url = *parsed
	return s, nil
}

// forgetUsersSettings unsets the PG* variables, for this process and its
// children. They are about the user's own servers, and the embedded one is not among them.
func forgetUsersSettings() {
	for _, set := range os.Environ() {
		if name, _, _ := strings.Cut(set, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name) // it fails only for an empty name
		}
	}
}

func advice(options Options) string {
	if options.Dir != "" {
		return "Check that no other demo uses " + options.Dir + ". Under root PostgreSQL runs as another user, who must be able to enter every folder above it."
	}
	return "Install PostgreSQL 15 or newer (apt install postgresql, brew install postgresql@17, " +
		"or winget install PostgreSQL.PostgreSQL.17), or give the demo --postgres-url."
}

func configure(ctx context.Context, options Options) (embedded.Config, error) {
	settings := map[string]string{"max_connections": "400"}
	if !options.Durable && options.Dir == "" {
		settings["fsync"] = "off" // matters only if the machine itself crashes
	}
	for name, value := range options.Settings {
		settings[name] = value
	}
	config := embedded.DefaultConfig().Port(0).Password(rand.Text()).StartParameters(settings).
		Environment("LC_ALL=C"). // on macOS the server refuses to start without a locale
		Supervisor(supervisor(ctx)).StartTimeout(5 * time.Minute)
	if prefix, version := installed(ctx); prefix != "" {
		config = config.Provider(embedded.LocalProvider(prefix)).Version(embedded.PostgresVersion(version)).
			StartTimeout(30 * time.Second)
	}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		config = config.RunAs(embedded.User{UID: nobody, GID: nobody})
	}
	if options.Dir == "" {
		return config, nil
	}
	password, err := keptPassword(options.Dir)
	return config.Password(password).Storage(embedded.Storage{DataDir: filepath.Join(options.Dir, "postgres")}), err
}

func keptPassword(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err == nil && os.Geteuid() == 0 {
		if err := os.Chmod(dir, info.Mode()|0o011); err != nil {
			return "", err
		}
	}
	file := filepath.Join(dir, "password")
	password, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		password = []byte(rand.Text())
		err = os.WriteFile(file, password, 0o600)
	}
	return string(password), err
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
	if err == nil && !exists {
		err = postgres.Exec(ctx, s.Admin, `CREATE DATABASE "`+name+`"`)
	}
	if err != nil {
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
	// A creation that is given up half-way could finish after Close has dropped the rest.
	if err := postgres.Exec(context.WithoutCancel(ctx), s.Admin, `CREATE DATABASE "`+name+`" TEMPLATE "`+template+`"`); err != nil {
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
	return filepath.Join(s.embedded.Info().BinariesDir, "bin", name)
}

// Close stops an embedded server, or drops what Create made in an existing one.
func (s *Server) Close() (err error) {
	if s.embedded == nil {
		for name := range s.created.Range {
			err = errors.Join(err, s.Drop(name.(string)))
		}
	}
	if s.Admin != nil {
		err = errors.Join(err, s.Admin.Close())
	}
	if s.embedded != nil {
		err = errors.Join(err, s.embedded.Close())
	}
	return err
}
