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
)

// This file finds the line of the user's code that a goroutine has reached.

var (
	here   = reflect.TypeFor[Process]().PkgPath()
	shared = path.Dir(here)

	// plumbing is the code that runs a statement for someone else.
	plumbing = []string{here + ".", shared + "/postgres.", path.Dir(shared) + "/internal/pgtx.", path.Dir(shared) + "/internal/wait."}

	// The standard library's files are in the folder that holds its package path.
	standardLibrary = func() string {
		function := runtime.FuncForPC(reflect.ValueOf(path.Dir).Pointer())
		file, _ := function.FileLine(function.Entry())
		return strings.TrimSuffix(file, "path/path.go")
	}()
)

// place sets the step's file and line, unless that code is plumbing or a library.
func (s *Step) place(function, file string, line int) bool {
	s.Ledger = strings.HasPrefix(function, shared+"/ledger/core.") || strings.HasPrefix(function, here+".(*Process).makeLedgersCalls")
	library := strings.Contains(file, "@v") || standardLibrary != "" && strings.HasPrefix(file, standardLibrary) ||
		strings.HasPrefix(function, "database/sql.") || strings.HasPrefix(function, "runtime.") || strings.HasPrefix(function, "sync.")
	if !s.Ledger && (library || slices.ContainsFunc(plumbing, func(p string) bool { return strings.HasPrefix(function, p) })) {
		return false
	}
	s.File, s.Line = path.Base(path.Dir(file))+"/"+path.Base(file), line
	return true
}

// locate places the step at the innermost caller that is the user's or the ledger's.
func (s *Step) locate() {
	var callers [48]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); s.place(frame.Function, frame.File, frame.Line) {
			return
		}
	}
}

// at is " at bonus/grant.go:12", or empty.
func (s Step) at() string {
	if s.File == "" {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", s.File, s.Line)
}

// labelKey marks the goroutines of a process in a profile. Those that they start inherit it.
const labelKey = "explore"

var profileFrame = regexp.MustCompile(`(?m)^#\t0x\w+\t(\S+)\+0x\w+\t+(.+):(\d+)$`)

// findGoroutines counts those whose label starts so, and says where one of them is.
func findGoroutines(label string) (count int, where Step) {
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
			if (where.File != "" && !where.Ledger) || where.place(frame[1], frame[2], line) {
				break
			}
		}
	}
	return count, where
}
