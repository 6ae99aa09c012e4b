package migrate

import (
	"database/sql"
	"io/fs"
	"path"
	"regexp"

	"github.com/pressly/goose/v3"
)

const tableSuffix = "_migrations"

// folder is the migrations that share a version table.
type folder struct {
	owner string // such as ledger_queue
	fs    fs.FS
	files []file // by version, at least one
}

func (f *folder) table() string { return f.owner + tableSuffix }

type file struct {
	*folder
	version   int64
	name      string
	additive  bool
	appliedIf string // an SQL condition, or ""
}

var (
	additiveLine  = regexp.MustCompile(`(?m)^-- Older programs may run on this`)
	appliedIfLine = regexp.MustCompile(`(?m)^-- Applied if:[ \t]*(.*?)[;\s]*$`)
)

func readFolders(db *sql.DB, owner string, files fs.FS, later []string) ([]folder, error) {
	folders := make([]folder, 1+len(later))
	for i, name := range append([]string{""}, later...) {
		if folders[i].owner = owner; name != "" {
			folders[i].owner += "_" + name
		}
		if err := folders[i].read(db, files, path.Join(name, "migrations")); err != nil {
			return nil, err
		}
	}
	return folders, nil
}

func (f *folder) read(db *sql.DB, files fs.FS, name string) (err error) {
	if f.fs, err = fs.Sub(files, name); err != nil {
		return err
	}
	provider, err := f.provider(db)
	if err != nil {
		return err
	}
	for _, source := range provider.ListSources() {
		text, err := fs.ReadFile(f.fs, source.Path)
		if err != nil {
			return err
		}
		next := file{folder: f, version: source.Version, name: f.owner + "/" + source.Path, additive: additiveLine.Match(text)}
		if line := appliedIfLine.FindSubmatch(text); line != nil {
			next.appliedIf = string(line[1])
		}
		f.files = append(f.files, next)
	}
	return nil
}

func (f *folder) provider(db *sql.DB) (*goose.Provider, error) {
	return goose.NewProvider(goose.DialectPostgres, db, f.fs, goose.WithDisableVersioning(true), goose.WithDisableGlobalRegistry(true))
}
