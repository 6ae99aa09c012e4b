// Package deploy holds the files for running the services, and their tests.
package deploy

import (
	"os"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

func TestMain(m *testing.M) { Main(m) }

func read(t *testing.T, file string) string {
	t.Helper()
	return string(Must(os.ReadFile(file))(t))
}
