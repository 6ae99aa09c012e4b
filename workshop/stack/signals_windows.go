package stack

import (
	"os"
	"os/exec"
	"syscall"
)

// Freeze and Thaw are nil, because Windows has no such signals.
var Freeze, Thaw os.Signal

// detach keeps Ctrl-C from reaching a child.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
