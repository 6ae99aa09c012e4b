package explore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"example.com/bonuslab/shared/explore/internal/command"
	"example.com/bonuslab/shared/explore/internal/wire"
	"example.com/bonuslab/shared/limits"
)

// Program is a webhook that runs as a real process. It gets the variables DATABASE_URL and PORT,
// and is ready when that port answers on 127.0.0.1. A 2xx is the ack.
type Program struct {
	Command []string
	Path    string      // to which each message is posted: / if it is empty
	Header  http.Header // its Content-Type is application/json unless it says otherwise

	// Output, unless nil, gets what the program prints. Several copies of it may write at once.
	Output io.Writer
}

// Starting a program takes as long as a hundred schedules. So one is kept for the next schedule, and its crash is only
// played: its transaction is rolled back, and its further statements and its answer count for nothing. Fresh
// processes, which are really killed, confirm each failure. They take over if a kept one turns out to remember.

// program is one copy of a subject's Program.
type program struct {
	client  *wire.Client
	running atomic.Pointer[command.Server] // nil until it is first needed
	wasCut  atomic.Bool                    // its pool may still hand out that connection
}

// A program may answer first, and work afterwards. The undisturbed schedule leaves it the time to show that.
const (
	watchBeforeStep      = 10 * time.Millisecond
	watchAfterAnswer     = 100 * time.Millisecond
	watchAfterIdleAnswer = time.Second // one that has come with no statement
)

func (p *Process) takeProgram() {
	if !p.run.fresh {
		p.program = p.run.db.takeKept()
	}
	if p.program == nil {
		p.program = &program{client: p.run.db.proxy.NewClient(gate{p})}
	}
	p.client = p.program.client
	p.client.SetGate(gate{p})
}

// leaveProgram is a program's crash, or the end of its schedule.
func (p *Process) leaveProgram() {
	if p.run.fresh {
		p.program.stop()
		return
	}
	for _, c := range p.client.Conns() {
		if c.Abandon() {
			p.program.wasCut.Store(true)
		}
	}
}

func (g *program) stop() {
	g.kill()
	g.client.Close()
}

func (g *program) kill() {
	if server := g.running.Load(); server != nil {
		server.Kill()
	}
	for _, c := range g.client.Conns() {
		c.Cut()
	}
}

func (g *program) isRunning() bool {
	server := g.running.Load()
	return server != nil && !server.HasEnded()
}

// startTime is how long a program may take until its port answers.
const startTime = 30 * time.Second

// startProgram starts it again if it has ended, as a supervisor would.
func (p *Process) startProgram(ctx context.Context) error {
	if p.program.isRunning() {
		return nil
	}
	p.starting.Store(true)
	defer p.starting.Store(false)
	p.program.kill()
	p.client.SetGate(openGate{p.run.search})
	defer p.client.SetGate(gate{p})

	subject := p.run.search.Program
	server, err := command.Serve(subject.Command, cmp.Or(subject.Output, io.Discard), databaseVariable(p.client.URL()))
	if err != nil {
		return err
	}
	p.program.running.Store(server)
	p.program.wasCut.Store(false)
	return server.AwaitPort(ctx, min(startTime, p.run.search.Bounds.Time))
}

// databaseVariable has the longer name of the scheme, which every driver takes.
func databaseVariable(url string) string {
	return "DATABASE_URL=" + strings.Replace(url, "postgres://", "postgresql://", 1)
}

// openGate lets through what a program sends while it starts.
type openGate struct{ search *search }

func (g openGate) Unsupported(feature string) { g.search.refuse(feature) }

func (openGate) Run(_ *wire.Conn, _ wire.Statement, send func() wire.Reply) error {
	send()
	return nil
}

// errProgram marks an error that ends the search, and is no fault of a schedule.
var errProgram = errors.New("the program")

// post delivers a message to the program.
func (p *Process) post(ctx context.Context, j job) ending {
	answer, err := p.postOnSoundConnections(ctx, j)
	if errors.Is(err, errProgram) {
		return ending{err: err}
	}
	isAck := err == nil && answer.Status/100 == 2
	if p.run.watchful && p.worksAfterItsAnswer(isAck) && isAck && p.steps.Load() == 0 {
		says := fmt.Sprintf("answers %d before it has stored anything, and only then goes to work. "+
			"The sender takes that for the ack, so a crash in between loses the message.", answer.Status)
		return ending{diagnosis: diagnosed(AnswersEarly, says)}
	}
	if p.run.watchful && answer.Status != http.StatusInternalServerError { // that has a story, with its error
		p.run.ifUntouched = p.untouched(answer, err)
	}
	if err != nil {
		p.program.kill() // it has ended, or it hangs
		return p.returned(err)
	}
	return p.answered(answer, isAck)
}

func (p *Process) worksAfterItsAnswer(isAck bool) bool {
	p.enter(acking)
	time.Sleep(watchAfterAnswer)
	if isAck && p.steps.Load() == 0 {
		time.Sleep(watchAfterIdleAnswer)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.workedLate
}

// untouched is the error for a program that has sent no statement at all.
func (p *Process) untouched(answer Answer, failure error) error {
	did := fmt.Sprint("answers ", answer.Status)
	if failure != nil {
		did = "gives no answer"
	}
	return fmt.Errorf("the program %s, and never touches the database. Is the path right, and the message? "+
		"Does it connect to $DATABASE_URL?%s", did, p.program.running.Load().Output())
}

// postOnSoundConnections tries again if the program fails, before its first step, on what is left of an earlier cut.
func (p *Process) postOnSoundConnections(ctx context.Context, j job) (answer Answer, err error) {
	const triesBeforeRestart = 3
	for try := 1; ; try++ {
		if err := p.startProgram(ctx); err != nil {
			return answer, fmt.Errorf("%w %w", errProgram, err)
		}
		wasCut := p.program.wasCut.Swap(false)
		answer, err = p.request(ctx, j)
		failedAtOnce := (err != nil || answer.Status >= http.StatusInternalServerError) && p.steps.Load() == 0
		if !wasCut || !failedAtOnce || p.isKilled() {
			return answer, err
		}

		p.program.wasCut.Store(true)
		if try == triesBeforeRestart {
			p.run.search.note("Once a connection has broken, the program fails every request until it is restarted. " +
				"The explorer has restarted it; in production somebody must, or it must connect again.")
			p.program.kill()
		}
	}
}

var poster = http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (p *Process) request(ctx context.Context, j job) (Answer, error) {
	subject := p.run.search.Program
	server := p.program.running.Load()
	address := server.URL + cmp.Or(subject.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(j.message.Payload))
	if err != nil {
		return Answer{}, fmt.Errorf("%w cannot be called: %w", errProgram, err)
	}
	request.Header = withJSONType(subject.Header)
	if request.Header.Get("Date") == "" {
		request.Header.Set("Date", p.Now().UTC().Format(http.TimeFormat))
	}

	response, err := poster.Do(request)
	if err != nil && server.AwaitEnd(watchAfterAnswer) {
		if !p.isKilled() {
			p.run.search.note("The program exits during some requests, as one does that handles no broken connection. " +
				"Each restart slows the search.")
		}
		return Answer{}, errors.New("the program exits, and is restarted")
	}
	if err != nil {
		return Answer{}, errors.New("the program closes the request without an answer")
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, limits.MessageBytes)) // the status is the answer
	return Answer{Request: j.number, Status: response.StatusCode, Body: string(body)}, nil
}
