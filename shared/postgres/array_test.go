package postgres_test

import (
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func TestMain(m *testing.M) { Main(m) }

func TestArraysCarryAnyTextAndBytes(t *testing.T) {
	db := Open(t, URL(t))
	for _, texts := range [][]string{{}, {""}, {`a","b`, `\`, `\"`, "NULL", " {é} ", "'; --"}} {
		Equal(t, "texts", Must(postgres.Select[string](t.Context(), db, `SELECT unnest($1::text[])`, postgres.List(texts)))(t), texts)
	}
	for _, blobs := range [][][]byte{{}, {{0, 255}, {}, []byte(`\x`)}} {
		Equal(t, "bytes", Must(postgres.Select[[]byte](t.Context(), db, `SELECT unnest($1::bytea[])`, postgres.List(blobs)))(t), blobs)
	}
}
