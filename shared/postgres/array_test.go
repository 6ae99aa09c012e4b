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
		got := Must(postgres.Select[string](t.Context(), db, `SELECT unnest($1::text[])`, postgres.List(texts)))(t)
		Equal(t, "texts", got, texts)
	}
	for _, blobs := range [][][]byte{{}, {{0, 255}, {}, []byte(`\x`)}} {
		got := Must(postgres.Select[[]byte](t.Context(), db, `SELECT unnest($1::bytea[])`, postgres.List(blobs)))(t)
		Equal(t, "bytes", got, blobs)
	}
}
