package check

import (
	"fmt"
	"go/scanner"
	"go/token"
	"os"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// Source is where an answer is written.
type Source struct {
	File string
	Line int // of its function, if that is known
}

// SourceOf finds a function.
func SourceOf[Func any](function Func) Source {
	f := runtime.FuncForPC(reflect.ValueOf(function).Pointer())
	file, line := f.FileLine(f.Entry())
	return Source{File: file, Line: line}
}

// SourceBeside guesses: the function handle, in the exercise.go beside a file.
func SourceBeside(file string) Source {
	s := Source{File: path.Join(path.Dir(file), "exercise.go")}
	code, _ := os.ReadFile(s.File) // without it, no line is named
	if before, _, found := strings.Cut(string(code), "\nfunc handle("); found {
		s.Line = strings.Count(before, "\n") + 2
	}
	return s
}

// shortFile is as the explorer writes it: 1/exercise.go.
func (s Source) shortFile() string { return path.Base(path.Dir(s.File)) + "/" + path.Base(s.File) }

// locate finds the line that a message comes from. An error does not know
// that, so this looks for the longest string in the file that the message holds.
func (s Source) locate(message string) string {
	code, _ := os.ReadFile(s.File) // without it, the function is all that can be named
	file := token.NewFileSet().AddFile(s.File, -1, len(code))
	var tokens scanner.Scanner
	tokens.Init(file, code, nil, 0)

	line := 0
	longest := 2
	for at, kind, literal := tokens.Scan(); kind != token.EOF; at, kind, literal = tokens.Scan() {
		format, _ := strconv.Unquote(literal) // empty for other tokens
		for _, words := range formatVerb.Split(format, -1) {
			if len(words) > longest && strings.Contains(message, words) {
				line = file.Line(at)
				longest = len(words)
			}
		}
	}

	switch {
	case line > 0:
		return fmt.Sprintf(" at %s:%d", s.shortFile(), line)
	case s.Line > 0:
		return fmt.Sprintf(" in the function at %s:%d", s.shortFile(), s.Line)
	}
	return ""
}

var formatVerb = regexp.MustCompile(`%[^a-zA-Z]*[a-zA-Z]`)

// locateInTrace finds the answer's innermost line in a stack trace.
func (s Source) locateInTrace(trace []string) string {
	inFile := regexp.MustCompile(regexp.QuoteMeta(s.shortFile()) + `:\d+`)
	if place := inFile.FindString(strings.Join(trace, "\n")); place != "" {
		return " at " + place
	}
	return s.locate("")
}
