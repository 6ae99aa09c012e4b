package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/bonuslab/shared/web"
)

const (
	roomCount  = "room: Close to the count on "
	roomResult = "room: Play to the result on "
	onePhone   = "one phone"
	wholeRoom  = "200 phones"
)

// room times the teacher's clicks in the real "demo lab --room", until the last phone has their effect.
// Each figure is the slowest of its rounds.
func (b *bench) room(ctx context.Context) error {
	if err := b.build(ctx, "example.com/bonuslab/cmd/demo"); err != nil {
		return fmt.Errorf("build the demo: %w", err)
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	lab := b.labCommand(running)
	output, err := lab.StdoutPipe()
	if err != nil {
		return err
	}
	if err := lab.Start(); err != nil {
		return err
	}
	defer func() {
		stop()
		_ = lab.Wait()
	}()
	toLab, intoRoom, err := readLinks(output)
	if err != nil {
		return err
	}

	var phones []*phone
	for _, size := range []struct {
		name   string
		phones int
	}{{onePhone, 1}, {wholeRoom, 200}} {
		for len(phones) < size.phones {
			p, err := join(ctx, intoRoom)
			if err != nil {
				return err
			}
			defer p.CloseIdleConnections()
			phones = append(phones, p)
		}
		if err := b.timeRounds(ctx, size.name, web.Client{URL: toLab}, phones); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) labCommand(ctx context.Context) *exec.Cmd {
	lab := exec.CommandContext(ctx, filepath.Join(b.programs, "demo"),
		"lab", "--listen", "127.0.0.1:0", "--room", "--room-listen", "127.0.0.1:0")
	lab.Stderr = os.Stderr
	lab.WaitDelay = 10 * time.Second
	lab.Cancel = func() error { return lab.Process.Signal(os.Interrupt) } // so that it removes its databases
	return lab
}

var linkText = regexp.MustCompile(`http://[^#]+`)

// readLinks waits for the two links that a starting lab prints.
func readLinks(output io.Reader) (toLab, intoRoom string, err error) {
	var links []string
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		if link := linkText.FindString(lines.Text()); link != "" {
			links = append(links, link)
		}
		if len(links) == 2 {
			return links[0], links[1], nil
		}
	}
	return "", "", errors.New("the lab has not started")
}

func (b *bench) timeRounds(ctx context.Context, size string, teacher web.Client, phones []*phone) error {
	var count, result time.Duration
	for range max(1, 5/b.Shrink) {
		toCount, toResult, err := predict(ctx, teacher, phones)
		if err != nil {
			return err
		}
		count = max(count, toCount)
		result = max(result, toResult)
	}
	b.report.add(roomCount+size, "ms", count.Seconds()*1000)
	b.report.add(roomResult+size, "ms", result.Seconds()*1000)
	return nil
}

// predict plays one round. The time to the result includes the real run of the scenario.
func predict(ctx context.Context, teacher web.Client, phones []*phone) (toCount, toResult time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	click := func(route string, body map[string]string, then func(*phone) error) (time.Duration, error) {
		var all errgroup.Group
		for _, p := range phones {
			all.Go(func() error { return then(p) })
		}
		time.Sleep(200 * time.Millisecond) // for the phones to be waiting, as real ones are
		began := time.Now()
		_, err := web.Post[struct{}](ctx, teacher, route, body)
		err = errors.Join(err, all.Wait())
		return time.Since(began), err
	}

	_, err := click("/do", map[string]string{"action": "choose", "argument": "redelivery"}, func(p *phone) error {
		if err := p.await(ctx, func(v *vote) bool { return v.Open }); err != nil {
			return err
		}
		ballot := fmt.Sprintf(`{"vote": %d, "part": "command", "choice": "right"}`, p.screen.Vote.Number)
		return p.call(ctx, "vote", ballot)
	})
	if err != nil {
		return 0, 0, err
	}

	toCount, err = click("/do", map[string]string{"action": "close-vote"}, func(p *phone) error {
		return p.await(ctx, func(v *vote) bool { return v.Parts[0].Choices[0].Votes == len(phones) })
	})
	if err != nil {
		return 0, 0, err
	}

	toResult, err = click("/do", map[string]string{"action": "play"}, func(p *phone) error {
		return p.await(ctx, func(v *vote) bool { return v.Result.Choices["command"] == "wrong" })
	})
	return toCount, toResult, err
}

// phone sends the requests of a participant's page, with a cookie and a connection of its own.
type phone struct {
	http.Client
	room   string
	screen screen
}

type screen struct {
	Version int64
	Vote    *vote
}

type vote struct {
	Number int
	Open   bool
	Parts  []struct{ Choices []struct{ Votes int } }
	Result struct{ Choices map[string]string }
}

func join(ctx context.Context, link string) (*phone, error) {
	jar, _ := cookiejar.New(nil) // it has no error
	address, code := path.Split(link)
	p := &phone{Client: http.Client{Jar: jar, Transport: &http.Transport{}}, room: address + "room/"}
	return p, p.call(ctx, "join", fmt.Sprintf(`{"code": %q}`, code))
}

func (p *phone) await(ctx context.Context, shows func(*vote) bool) error {
	for p.screen.Vote == nil || !shows(p.screen.Vote) {
		if err := p.call(ctx, fmt.Sprint("screen?has=", p.screen.Version), ""); err != nil {
			return err
		}
	}
	return nil
}

func (p *phone) call(ctx context.Context, route, body string) error {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, p.room+route, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := p.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: the room answered %s", route, response.Status)
	}
	p.screen = screen{}
	return json.NewDecoder(response.Body).Decode(&p.screen)
}
