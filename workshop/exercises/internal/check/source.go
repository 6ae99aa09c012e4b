package check

import (
	"context"
	"fmt"
	"go/scanner"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"example.com/bonuslab/workshop/internal/answer"
	"example.com/bonuslab/workshop/internal/answer/later"
	"example.com/bonuslab/workshop/internal/judge"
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
func shortFile(file string) string { return path.Base(path.Dir(file)) + "/" + path.Base(file) }

// withMovableClock returns this program or, if the answer asks for the time, a copy in which that can be moved.
func (s Source) withMovableClock(ctx context.Context, into string) (program string, _ error) {
	a := answer.Answer{Folder: filepath.Dir(s.File)}
	if later.Overlaid() || !a.ReadsClock() {
		return self(), nil
	}
	built, _ := debug.ReadBuildInfo() // every program of a module has it
	for _, setting := range built.Settings {
		if setting.Key == "-tags" {
			a.Tags = setting.Value
		}
	}
	return a.Build(ctx, into)
}

// locate finds the line that a message comes from. An error does not know that, so this looks
// for the longest string in the file that the message holds. Failing that, it names the function.
func (s Source) locate(message string) (file string, line int) {
	if s.File == "" {
		return "", 0
	}
	if line := s.lineNamedIn(message); line > 0 {
		return shortFile(s.File), line
	}

	code, _ := os.ReadFile(s.File) // without it, the function is all that can be named
	positions := token.NewFileSet().AddFile(s.File, -1, len(code))
	var tokens scanner.Scanner
	tokens.Init(positions, code, nil, 0)

	line = s.Line
	longest := 2
	for at, kind, literal := tokens.Scan(); kind != token.EOF; at, kind, literal = tokens.Scan() {
		format, _ := strconv.Unquote(literal) // empty for other tokens
		for _, words := range formatVerb.Split(format, -1) {
			if len(words) > longest && strings.Contains(message, words) {
				line = positions.Line(at)
				longest = len(words)
			}
		}
	}
	return shortFile(s.File), line
}

var formatVerb = regexp.MustCompile(`%[^a-zA-Z]*[a-zA-Z]`)

// lineNamedIn is the first line of the answer that a text names, as a stack trace does, or 0.
func (s Source) lineNamedIn(trace string) (line int) {
	_, after, _ := strings.Cut(trace, shortFile(s.File)+":")
	_, _ = fmt.Sscanf(after, "%d", &line)
	return line
}

// judgeExit is for an answer that has ended its process, as log.Fatal and a panic in a goroutine do.
func (s Source) judgeExit(how string, prints []string) judge.Report {
	isCrash := func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	}
	lastWords := prints[max(0, len(prints)-1):]
	if i := slices.IndexFunc(prints, isCrash); i >= 0 {
		lastWords = prints[i:]
	}
	file, line := s.locate(strings.Join(lastWords, "\n"))

	report := judge.Report{Mistake: judge.PanicsOrExits, Problem: "The handler does not return."}
	report.Why = fmt.Sprintf("Your code ends the whole process at %s:%d, with %s. Return an error instead.",
		file, line, how)
	if len(lastWords) > 0 {
		report.Why += "\nIts last words: " + lastWords[0]
	}
	return report
}
