package stack

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"strings"
	"sync"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/process"
)

// listen sorts a child's output into the journal and the log, until the child ends.
func (s *Stack) listen(name string, c *child, output io.Reader) {
	defer close(c.exited)
	// A service is at work before it is ready, so its start is told first.
	s.Add(process.Observation{Kind: process.Noted, At: c.latest, From: name, Text: "starts"})

	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		s.takeLine(name, c, line)
		if err != nil {
			break
		}
	}

	_ = c.cmd.Wait() // why it ended is in its log
	if !c.ending.Load() {
		said := "ends by itself (" + c.cmd.ProcessState.String() + ")"
		s.Add(process.Observation{Kind: process.Exited, From: name, Text: said})
	}
}

// takeLine takes a line of output: what the child has written, an observation, or one after the other.
func (s *Stack) takeLine(name string, c *child, line string) {
	written, observed, _ := strings.Cut(line, process.Marker)
	written = strings.TrimRight(written, "\r\n")
	if written != "" {
		log := io.MultiWriter(&c.log, cmp.Or(s.Log, io.Discard))
		_, _ = io.WriteString(log, written+"\n")
	}

	fromPlug := c.spec.Plug != "" && !strings.HasPrefix(written, "time=") // the service's own log starts so
	if written != "" && fromPlug {
		printed := "prints: " + text.Short(written, 300)
		s.Add(process.Observation{Kind: process.Printed, At: c.latest, From: name, Text: printed})
	}

	var o process.Observation
	if json.Unmarshal([]byte(observed), &o) != nil { // the line has none
		return
	}
	c.latest = o.At
	s.observe(name, c, o)
}

func (s *Stack) observe(name string, c *child, o process.Observation) {
	switch {
	case o.Kind == process.Done:
		c.done <- struct{}{}
	case o.Kind == process.Ready:
		c.url = "http://" + o.Text
		close(c.ready)
	case o.From == "":
		o.From = name
		s.Add(o)
	default:
		o.To = name
		s.Add(o)
	}
}

// Flush returns once the journal has all that the running processes have reported.
func (s *Stack) Flush() {
	for _, name := range s.Running() {
		_ = s.Order(name, process.Order{}) // one that has ended has been read to its end
	}
}

// LogOf is the end of the log of a process's latest run.
func (s *Stack) LogOf(name string) string { return s.child(name).log.String() }

// tail keeps the end of a log.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data[max(0, len(t.data)-64<<10):], p...)
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}

func (t *tail) lastLine() string {
	log := strings.TrimSpace(t.String())
	return log[strings.LastIndex(log, "\n")+1:]
}
