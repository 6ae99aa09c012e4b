package command

import (
	"os"
	"os/exec"
)

func inOwnGroup(*exec.Cmd) {}

// killGroup ends the process alone: Windows has no groups to signal.
func killGroup(p *os.Process) {
	_ = p.Kill() // it fails if the process has ended
}
