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
		f, isFunc := declaration.(*ast.FuncDecl)
		if !isFunc || f.Name.Name != name {
			continue
		}

		from := positions.Position(f.Pos())
		if f.Doc != nil {
			from = positions.Position(f.Doc.Pos())
		}
		to := positions.Position(f.End())
		text := strings.ReplaceAll(string(source[from.Offset:to.Offset]), "\r", "")
		return Listing{File: file, Line: from.Line, Text: text}, nil
	}
	return Listing{}, fmt.Errorf("%s has no function %s", file, name)
}
