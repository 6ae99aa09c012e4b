package migrate

import (
	"database/sql"
	"io/fs"
	"regexp"

	"github.com/pressly/goose/v3"
)

// file is one migration of the program.
type file struct {
	version  int64
	name     string // such as ledger/002_queue.sql
	additive bool
}

var additiveLine = regexp.MustCompile(`(?m)^-- Older programs may run on this`)

// readFiles returns them by version. There is at least one.
func (r run) readFiles() ([]file, error) {
	provider, err := r.provider(r.db)
	if err != nil {
		return nil, err
	}
	var files []file
	for _, source := range provider.ListSources() {
		text, err := fs.ReadFile(r.folder, source.Path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{
			version:  source.Version,
			name:     r.owner + "/" + source.Path,
			additive: additiveLine.Match(text),
		})
	}
	return files, nil
}

func (r run) provider(db *sql.DB) (*goose.Provider, error) {
	return goose.NewProvider(goose.DialectPostgres, db, r.folder,
		goose.WithDisableVersioning(true), goose.WithDisableGlobalRegistry(true))
}
