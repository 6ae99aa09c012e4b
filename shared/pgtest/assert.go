package pgtest

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must unwraps a result or ends the test: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Equal ends the test unless got and want are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// Contains ends the test unless text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// Refused ends the test unless err is an error that names the cause.
func Refused(t testing.TB, err error, cause string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one that says %q", cause)
	}
	Contains(t, err.Error(), cause)
}

// Eventually waits for a condition, and ends the test if it does not come.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	began := time.Now()
	for !holds() {
		waited := time.Since(began)
		if waited > 90*time.Second {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(10*time.Millisecond + min(waited/20, 100*time.Millisecond)) // a long wait leaves the cores to others
	}
}
