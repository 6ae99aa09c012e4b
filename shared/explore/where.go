package explore

import (
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/bonuslab/shared/explore/internal/wire"
)

// This file finds the line of the user's code that a goroutine has reached.

var (
	here   = reflect.TypeFor[Process]().PkgPath()
	shared = path.Dir(here)
	module = path.Dir(shared)

	// plumbing is the code that runs a statement for someone else.
	plumbing = []string{
		"database/sql.",
		"runtime.",
		"sync.",
		here + ".",
		here + "/internal/",
		shared + "/eventstore.",
		shared + "/postgres.",
		module + "/internal/pgtx.",
		module + "/internal/wait.",
	}

	// A closure of this package that is inlined takes its caller's name, so only its file tells.
	_, thisFile, _, _ = runtime.Caller(0)

	// The standard library's files are in the folder that holds its package path.
	standardLibrary = func() string {
		function := runtime.FuncForPC(reflect.ValueOf(path.Dir).Pointer())
		file, _ := function.FileLine(function.Entry())
		return strings.TrimSuffix(file, "path/path.go")
	}()
)

// placeOf is a line of the user's code or the ledger's, or else the zero value.
func placeOf(function, file string, line int) wire.Caller {
	within := func(prefix string) bool { return strings.HasPrefix(function, prefix) }
	ledger := within(shared+"/ledger.") || within(here+".(*Process).makeLedgersCalls")
	library := strings.Contains(file, "@v") || standardLibrary != "" && strings.HasPrefix(file, standardLibrary)
	own := path.Dir(file) == path.Dir(thisFile) && !strings.HasSuffix(file, "_test.go")
	if !ledger && (library || own || slices.ContainsFunc(plumbing, within)) {
		return wire.Caller{}
	}
	return wire.Caller{File: path.Base(path.Dir(file)) + "/" + path.Base(file), Line: line, Ledger: ledger}
}

// places remembers the place of each return address, which is slow to look up.
var places sync.Map

// findCaller is the innermost caller that is the user's or the ledger's.
func findCaller() wire.Caller {
	var callers [64]uintptr
	for _, address := range callers[:runtime.Callers(2, callers[:])] {
		found, known := places.Load(address)
		if !known {
			frame, _ := runtime.CallersFrames([]uintptr{address}).Next()
			found = placeOf(frame.Function, frame.File, frame.Line)
			places.Store(address, found)
		}
		if caller := found.(wire.Caller); caller.File != "" {
			return caller
		}
	}
	return wire.Caller{}
}

// locate places the step at that caller.
func (s *Step) locate() { s.place(findCaller()) }

func (s *Step) place(at wire.Caller) {
	s.File = at.File
	s.Line = at.Line
	s.Ledger = at.Ledger
}

// at is " at bonus/grant.go:12", or empty.
func at(where wire.Caller) string {
	if where.File == "" {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", where.File, where.Line)
}

func (s Step) caller() wire.Caller { return wire.Caller{File: s.File, Line: s.Line} }

func (s Step) at() string { return at(s.caller()) }

// labelKey marks the goroutines of a process in a profile. Those that they start inherit it.
const labelKey = "explore"

var profileFrame = regexp.MustCompile(`(?m)^#\t0x\w+\t(\S+)\+0x\w+\t+(.+):(\d+)$`)

// findGoroutines counts those whose label starts so, and says where one of them is.
func findGoroutines(label string) (count int, where wire.Caller) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder takes everything
	_, groups, _ := strings.Cut(profile.String(), "\n")
	for group := range strings.SplitSeq(groups, "\n\n") {
		if !strings.Contains(group, `"`+labelKey+`":"`+label) {
			continue
		}
		same, _ := strconv.Atoi(strings.Fields(group)[0])
		count += same
		for _, frame := range profileFrame.FindAllStringSubmatch(group, -1) {
			line, _ := strconv.Atoi(frame[3])
			p := placeOf(frame[1], frame[2], line)
			better := where.File == "" || (where.Ledger && !p.Ledger) // the user's code says more
			if p.File != "" && better {
				where = p
			}
		}
	}
	return count, where
}
