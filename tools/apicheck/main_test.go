package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func module(t *testing.T, old, moved string) string {
	folder := t.TempDir()
	err := os.CopyFS(folder, fstest.MapFS{
		"go.mod":         {Data: []byte("module example.com/m\ngo 1.26\n")},
		"old/old.go":     {Data: []byte("package old\n" + old + "\nfunc Ship(Order) Box[int] { return Box[int]{} }")},
		"moved/moved.go": {Data: []byte("package moved\n" + moved)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestAMoveIsNoBreakAndHidesNone(t *testing.T) {
	const (
		declarations = "type Order struct{ ID int }\nfunc (Order) Pay() {}\ntype Box[T any] struct{ Item T }\ntype Sealed interface{ seal() }\nfunc (Order) seal() {}"
		aliases      = "import \"example.com/m/moved\"\ntype Order = moved.Order\ntype Box[T any] = moved.Box[T]\ntype Sealed = moved.Sealed"
	)
	release := module(t, declarations, "")
	for want, edit := range map[string][2]string{
		"":                          {"ID int", "ID, More int"},
		"Order.ID: changed":         {"ID int", "ID string"},
		"no longer implements":      {"func (Order) seal() {}", ""},
		"Pay: removed":              {"Pay()", "Charge()"},
		"Item: removed":             {"Item T", "Content T"},
		"old is comparable, new is": {"ID int", "ID int; Lines []int"},
	} {
		breaks, err := compare(release, module(t, aliases, strings.Replace(declarations, edit[0], edit[1], 1)))
		if got := strings.Join(breaks, "\n"); err != nil || !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("after %q: got %q, %v; want %q", edit, got, err, want)
		}
	}
}
