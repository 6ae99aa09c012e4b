package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/process"
)

// child is one run of a service: a copy of this program.
type child struct {
	spec   process.Spec
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	log    tail
	ready  chan struct{}
	url    string // once ready
	done   chan struct{}
	exited chan struct{}
	orders sync.Mutex
	ending atomic.Bool // it has been told to end
	latest time.Time   // of its launch, and then of its latest observation; read it once it has exited
}

// serves is false for a nil child.
func (c *child) serves() bool { return c != nil && closed(c.ready) && !closed(c.exited) }

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (s *Stack) child(name string) *child {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processes[name]
}

// VariantOf is the variant that a process last ran. It differs from the stack's once a cutover has reached the process.
func (s *Stack) VariantOf(name string) variant.Variant {
	if c := s.child(name); c != nil {
		return c.spec.Variant
	}
	return s.Variant
}

// Start runs a process as it last ran, changed by edits, and waits until it
// serves. One that is running is stopped first.
func (s *Stack) Start(ctx context.Context, name string, edits ...func(*process.Spec)) error {
	service, _, _ := strings.Cut(name, "-")
	c := &child{
		spec:   s.firstSpec(service),
		ready:  make(chan struct{}),
		done:   make(chan struct{}, 1),
		exited: make(chan struct{}),
	}
	if previous := s.child(name); previous != nil {
		s.Stop(name)
		c.spec = previous.spec
	}
	for _, edit := range edits {
		edit(&c.spec)
	}

	program := ""
	if service == Bonus {
		program = s.Program
	}
	c.latest = time.Now()
	output, err := c.launch(program)
	if err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	s.mu.Lock()
	s.processes[name] = c
	s.mu.Unlock()
	go s.listen(name, c, output)

	select {
	case <-c.ready:
		return nil
	case <-c.exited:
		return fmt.Errorf("%s did not start: %s", name, c.log.lastLine())
	case <-ctx.Done():
		s.Kill(name)
		return context.Cause(ctx)
	}
}

// firstSpec is how a service runs that has not run before.
func (s *Stack) firstSpec(service string) process.Spec {
	return process.Spec{
		Service:     service,
		DatabaseURL: s.DatabaseURL(service),
		BusURL:      s.BusURL,
		Listen:      "127.0.0.1:0",
		Token:       s.Token,
		AckDeadline: s.AckDeadline,
		Options:     s.Options,
		From:        s.From,
		Plug:        s.Plug,
		Quiet:       s.Quiet,
	}
}

// launch returns all that the process writes, as one stream, so that its order is kept.
func (c *child) launch(program string) (output io.Reader, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	spec, err := json.Marshal(c.spec)
	if err != nil {
		return nil, err
	}

	c.cmd = exec.Command(cmp.Or(program, self))
	c.cmd.Env = append(os.Environ(), process.SpecVariable+"="+string(spec))
	detach(c.cmd)
	c.stdin, err = c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err = c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.cmd.Stderr = c.cmd.Stdout
	return output, c.cmd.Start()
}

// Order tells a process to arm a fault, to wake, or to run its plug's action.
func (s *Stack) Order(name string, order process.Order) error {
	down := fmt.Errorf("%s is not running", name)
	c := s.child(name)
	if c == nil {
		return down
	}

	c.orders.Lock()
	defer c.orders.Unlock()
	if json.NewEncoder(c.stdin).Encode(order) != nil {
		return down
	}
	select {
	case <-c.done:
		return nil
	case <-c.exited:
		return down
	}
}

// Kill ends a process with no chance to tidy up, and reports whether it was running.
func (s *Stack) Kill(name string) bool {
	return s.end(name, process.Killed, "is killed", func(c *child) error { return c.cmd.Process.Kill() })
}

// Stop lets a process shut down, and reports whether it was running.
func (s *Stack) Stop(name string) bool {
	return s.end(name, process.Noted, "is stopped", func(c *child) error { return c.stdin.Close() })
}

func (s *Stack) end(name string, kind process.Kind, how string, end func(*child) error) bool {
	c := s.child(name)
	if c == nil || closed(c.exited) {
		return false
	}

	at := time.Now()
	c.ending.Store(true)
	_ = end(c) // it may have ended by itself
	<-c.exited
	if c.latest.After(at) {
		at = c.latest
	}

	text := fmt.Sprintf("%s (process %d)", how, c.cmd.Process.Pid)
	s.Add(process.Observation{Kind: kind, At: at, From: name, Text: text})
	return true
}

// Signal sends a signal to a process.
func (s *Stack) Signal(name string, signal os.Signal) error {
	return s.child(name).cmd.Process.Signal(signal)
}

// Running names the processes that are alive.
func (s *Stack) Running() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, c := range s.processes {
		if !closed(c.exited) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Up reports whether a process serves.
func (s *Stack) Up(name string) bool { return s.child(name).serves() }
