// Package natschild runs a NATS server as a child process, the program
// demo-nats. Importing the server itself would add a third to the demo's build.
package natschild

import (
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

// dirVariable tells demo-nats where to keep its files. It removes them when it is stopped.
const dirVariable = "BONUSLAB_NATS_THROWAWAY_DIR"

// Server is a throwaway JetStream server on loopback.
type Server struct {
	URL string // another after each restart

	dir string
	pid int // of the server itself, which "go run" is not
	end func()
}

// Start is New for a caller that kills nothing.
func Start(ctx context.Context) (url string, stop func(), err error) {
	s, err := New(ctx)
	if err != nil {
		return "", nil, err
	}
	return s.URL, s.Stop, nil
}

// New starts a server. The caller stops it.
func New(ctx context.Context) (*Server, error) {
	dir, err := os.MkdirTemp("", "bonuslab-nats-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, end: func() {}}
	if err := s.launch(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// KillAndRestart ends the server with no chance to tidy up, and starts another on its files.
func (s *Server) KillAndRestart(ctx context.Context) error {
	server, err := os.FindProcess(s.pid)
	if err != nil {
		return err
	}
	if err := server.Kill(); err != nil {
		return err
	}
	s.end()
	return s.launch(ctx)
}

// Stop ends the server, and removes its files.
func (s *Server) Stop() {
	s.end()
	_ = os.RemoveAll(s.dir)
}

func (s *Server) launch(ctx context.Context) error {
	starting.Lock()
	defer starting.Unlock()

	var complaint strings.Builder
	server := command()
	server.Env = append(os.Environ(), dirVariable+"="+s.dir)
	server.Stderr = &complaint
	input, err := server.StdinPipe()
	if err != nil {
		return err
	}
	output, err := server.StdoutPipe()
	if err != nil {
		return err
	}

	if err := server.Start(); err != nil {
		return startFailed(err, complaint.String())
	}
	s.end = sync.OnceFunc(func() {
		_ = input.Close()
		_ = server.Wait()
	})
	spare := context.AfterFunc(ctx, func() { _ = server.Process.Kill() }) // it may be compiling
	defer spare()

	if _, err := fmt.Fscanln(output, &s.URL, &s.pid); err != nil {
		s.end()
		return startFailed(err, complaint.String())
	}
	return nil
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
