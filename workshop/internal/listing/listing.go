// Package listing cuts a function out of a Go file, for showing it.
package listing

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"strings"
)

// Listing is a part of a source file.
type Listing struct {
	File string `json:"file"`
	Line int    `json:"line"` // of the first line of Text
	Text string `json:"text"`
}

// Func returns a function or method with its comment. file is its path in the project, and files holds its folder.
func Func(files fs.FS, file, name string) (Listing, error) {
	source, err := fs.ReadFile(files, path.Base(file))
	if err != nil {
		return Listing{}, err
	}
	positions := token.NewFileSet()
	parsed, err := parser.ParseFile(positions, file, source, parser.ParseComments)
	if err != nil {
		return Listing{}, err
	}
	for _, declaration := range parsed.Decls {
		if f, isFunc := declaration.(*ast.FuncDecl); isFunc && f.Name.Name == name {
			from := positions.Position(f.Pos())
			if f.Doc != nil {
				from = positions.Position(f.Doc.Pos())
			}
			return Listing{file, from.Line, strings.ReplaceAll(string(source[from.Offset:positions.Position(f.End()).Offset]), "\r", "")}, nil
		}
	}
	return Listing{}, fmt.Errorf("%s has no function %s", file, name)
}
