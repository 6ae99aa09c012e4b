//go:build unix

package stack

import (
	"os"
	"os/exec"
	"syscall"
)

// Freeze and Thaw stop a process where it is and let it go on. They are nil on Windows.
var (
	Freeze os.Signal = syscall.SIGSTOP
	Thaw   os.Signal = syscall.SIGCONT
)

// detach gives a child its own process group. Ctrl-C then reaches only the
// parent, and if that dies, the kernel ends a child that is frozen.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
