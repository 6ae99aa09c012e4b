package answer

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
)

// withLaterClock turns time.Now, time.Since and time.Until into those of the package later.
// Every line keeps its number. A file that does not parse stays as it is.
func withLaterClock(source string) string {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, 0)
	if err != nil {
		return source
	}
	offset := positions.File(file.Pos()).Offset

	timePackage := importName(file, `"time"`)
	var uses []*ast.Ident
	for node := range ast.Preorder(file) {
		selector, isSelector := node.(*ast.SelectorExpr)
		if !isSelector || !slices.Contains([]string{"Now", "Since", "Until"}, selector.Sel.Name) {
			continue
		}
		if name, isName := selector.X.(*ast.Ident); isName && name.Name == timePackage {
			uses = append(uses, name)
		}
	}
	if uses == nil {
		return source
	}

	const name = "_now" // as long as "time", so that the compiler's columns stay right
	for _, use := range slices.Backward(uses) {
		source = source[:offset(use.Pos())] + name + source[offset(use.End()):]
	}
	clause := offset(file.Name.End())
	return fmt.Sprintf("%s; import %s %q%s\nvar _ %s.Time\n",
		source[:clause], name, laterPackage, source[clause:], timePackage)
}

// importName is what a file calls a package of the standard library, or "" if it does not import it.
func importName(file *ast.File, quoted string) string {
	for _, spec := range file.Imports {
		if spec.Path.Value == quoted && spec.Name != nil {
			return spec.Name.Name
		}
		if spec.Path.Value == quoted {
			return quoted[1 : len(quoted)-1]
		}
	}
	return ""
}
