package pgurl_test

import (
	"encoding/json"
	"testing"

	"github.com/lib/pq"

	"example.com/bonuslab/internal/pgurl"
	. "example.com/bonuslab/shared/pgtest"
)

func TestLibPQReadsTheDSNAsTheConfig(t *testing.T) {
	t.Setenv("PGHOST", "one.invalid,two.invalid")
	t.Setenv("PGGSSENCMODE", "disable")
	for _, address := range []string{
		`postgres:///bonus`,
		`postgres://ann:it's\ odd@[::1]:5433/bonus?sslmode=verify-full&sslrootcert=root.pem&sslsni=0`,
		`postgres://ann@a.invalid:1,b.invalid/bonus?target_session_attrs=primary&connect_timeout=90`,
		`postgres://ann@a.invalid,b.invalid/bonus?hostaddr=127.0.0.1,&search_path=shop&options=-c%20jit%3Doff`,
	} {
		config := Must(pgurl.Read(address))(t)
		config.AsDSN(func(dsn string) {
			again := Must(pq.NewConfig(dsn))(t)
			Equal(t, address, exportedFields(t, again), exportedFields(t, config.Config))
		})
	}
}

func exportedFields(t *testing.T, config pq.Config) string {
	return string(Must(json.Marshal(config))(t))
}
