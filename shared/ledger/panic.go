package ledger

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// recoverPanic turns a panic in a contract's code into the failure of its message.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v (at %s)", cause, panickingLine())
	}
}

// panickingLine is the first line below recoverPanic that is not the runtime's own.
func panickingLine() string {
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		f, more := frames.Next()
		if !more || !strings.HasPrefix(strings.TrimPrefix(f.Function, "internal/"), "runtime") {
			return fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(f.File)), path.Base(f.File), f.Line)
		}
	}
}
