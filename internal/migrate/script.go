package migrate

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// script is a file's statements. Goose neither exports its parser nor lets us begin
// its transactions. So it applies the file to this driver, which only takes notes.
type script struct {
	statements    []string
	inTransaction bool // false after "-- +goose NO TRANSACTION"
}

func (r run) parse(ctx context.Context, f file) (*script, error) {
	s := &script{}
	notes := sql.OpenDB(s)
	defer notes.Close()
	provider, err := r.provider(notes)
	if err != nil {
		return nil, err
	}
	_, err = provider.ApplyVersion(ctx, f.version, true)
	return s, err
}

func (s *script) ExecContext(_ context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	s.statements = append(s.statements, statement)
	return driver.ResultNoRows, nil
}

func (s *script) Begin() (driver.Tx, error) {
	s.inTransaction = true
	return s, nil
}

func (s *script) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (*script) Driver() driver.Driver                          { return nil }
func (*script) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (*script) Commit() error                                  { return nil }
func (*script) Rollback() error                                { return nil }
func (*script) Close() error                                   { return nil }
