// Package natschild runs a NATS server as a child process, the program
// demo-nats. Importing the server itself would add a third to the demo's build.
package natschild

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// AckDeadline is short, because JetStream notices a dead consumer only then.
const AckDeadline = 3 * time.Second

var starting sync.Mutex // so that only the first start compiles

// Start runs a throwaway JetStream server on loopback.
func Start(ctx context.Context) (url string, stop func(), err error) {
	starting.Lock()
	defer starting.Unlock()

	var complaint strings.Builder
	server := command()
	server.Stderr = &complaint
	input, err := server.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	output, err := server.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = input.Close()
		_ = server.Wait()
	}

	if err := server.Start(); err != nil {
		return "", nil, startFailed(err, complaint.String())
	}
	spare := context.AfterFunc(ctx, func() { _ = server.Process.Kill() }) // it may be compiling
	defer spare()

	url, err = bufio.NewReader(output).ReadString('\n')
	if err != nil {
		stop()
		return "", nil, startFailed(err, complaint.String())
	}
	return strings.TrimSpace(url), stop, nil
}

func startFailed(err error, complaint string) error {
	return fmt.Errorf("start NATS, which needs demo-nats beside this program, or Go and the source: %w\n%s",
		err, complaint)
}

// command finds demo-nats beside this program, or else runs it from the source that this program was built from.
func command() *exec.Cmd {
	self, _ := os.Executable()
	if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), "demo-nats")); err == nil {
		return exec.Command(beside)
	}
	_, source, _, _ := runtime.Caller(0)
	return exec.Command("go", "run", "-C", filepath.Dir(source), "example.com/bonuslab/cmd/demo/demo-nats")
}
