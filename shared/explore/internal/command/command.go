// Package command runs a user's own programs, and ends them with all that they have started.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// process is a command that has been started.
type process struct {
	command *exec.Cmd
	output  tail
	ended   chan struct{}
}

func start(args []string, output io.Writer, variables ...string) (*process, error) {
	p := &process{command: exec.Command(args[0], args[1:]...), ended: make(chan struct{})}
	p.command.Env = append(os.Environ(), variables...)
	p.command.Stdout = io.MultiWriter(&p.output, output)
	p.command.Stderr = p.command.Stdout
	p.command.WaitDelay = time.Second // for a child that keeps the output open
	inOwnGroup(p.command)
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("does not start: %w", err)
	}
	go func() {
		defer close(p.ended)
		_ = p.command.Wait() // ProcessState has the cause
		killGroup(p.command.Process)
	}()
	return p, nil
}

// Kill returns when the process has ended.
func (p *process) Kill() {
	if !p.HasEnded() {
		killGroup(p.command.Process)
	}
	<-p.ended
}

// HasEnded says so at once.
func (p *process) HasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// AwaitEnd says whether the process ends within a time.
func (p *process) AwaitEnd(within time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(within):
		return false
	}
}

// Output is the last that the process has printed, as the end of an error's message.
func (p *process) Output() string {
	printed := strings.TrimSpace(p.output.String())
	if printed == "" {
		return "\nIt has printed nothing."
	}
	return "\nIts output:\n" + printed
}

// Run runs a command to its end.
func Run(ctx context.Context, args []string, variables ...string) error {
	p, err := start(args, io.Discard, variables...)
	if err != nil {
		return fmt.Errorf("the command %w", err)
	}
	defer p.Kill()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-p.ended:
	}
	if !p.command.ProcessState.Success() {
		return fmt.Errorf("the command ends with %s.%s", p.command.ProcessState, p.Output())
	}
	return nil
}

// Server is a process that has been told to listen on $PORT.
type Server struct {
	*process
	URL string

	address string
}

// Serve starts one. The caller kills it. An error, also one of AwaitPort, ends the sentence "the program …".
func Serve(args []string, output io.Writer, variables ...string) (*Server, error) {
	address, claim, err := claimPort()
	if err != nil {
		return nil, fmt.Errorf("gets no port: %w", err)
	}

	_, port, _ := net.SplitHostPort(address)
	// Without the last, Python keeps its output until it ends in order, which it never does here.
	p, err := start(args, output, append(variables, "PORT="+port, "PYTHONUNBUFFERED=1")...)
	if err != nil {
		_ = claim.Close()
		return nil, err
	}
	go func() {
		<-p.ended
		_ = claim.Close()
	}()
	return &Server{process: p, URL: "http://" + address, address: address}, nil
}

// AwaitPort returns when the server is ready.
func (s *Server) AwaitPort(ctx context.Context, startTime time.Duration) error {
	deadline := time.Now().Add(startTime)
	for {
		conn, err := net.Dial("tcp", s.address)
		switch {
		case err == nil:
			return conn.Close()
		case s.AwaitEnd(5 * time.Millisecond):
			return fmt.Errorf("ends with %s before it listens on $PORT.%s", s.command.ProcessState, s.Output())
		case ctx.Err() != nil:
			s.Kill()
			return errors.Join(errors.New("was interrupted"), ctx.Err())
		case time.Now().After(deadline):
			s.Kill()
			return fmt.Errorf("does not listen on $PORT: after %s, %s still does not answer.%s",
				startTime, s.address, s.Output())
		}
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

const tailBytes = 3000

func (t *tail) Write(more []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, more...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(more), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}
