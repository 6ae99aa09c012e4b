package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
)

// Shed answers 503 at once while limits.Requests are being served. A request
// counts only once its body has arrived, and the probes and /metrics never do.
func Shed() echo.MiddlewareFunc {
	slots := make(chan struct{}, limits.Requests)
	slow := &uploads{}
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if path := c.Path(); path == "/healthz" || path == "/readyz" || path == "/metrics" {
				return next(c)
			}
			if err := slow.await(c); err != nil {
				return err
			}
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				return next(c)
			default:
				return problem.New(http.StatusServiceUnavailable,
					fmt.Sprintf("more than %d requests at once; try again", limits.Requests))
			}
		}
	}
}

// uploads are the requests whose bodies are on their way, oldest first.
type uploads struct {
	mu      sync.Mutex
	waiting []*upload
	bytes   int
}

type upload struct {
	response *http.ResponseController
	size     int
}

// await reads a body into memory, up to just past its limit.
func (u *uploads) await(c echo.Context) error {
	request := c.Request()
	if request.ContentLength == 0 {
		return nil
	}
	own := &upload{http.NewResponseController(c.Response().Writer), limits.BodyBytes + 1}
	if request.ContentLength > 0 {
		own.size = int(min(request.ContentLength, int64(own.size)))
	}
	u.add(own)
	start := bytes.NewBuffer(make([]byte, 0, own.size+bytes.MinRead))
	_, err := start.ReadFrom(io.LimitReader(request.Body, limits.BodyBytes+1))
	switch {
	case !u.remove(own):
		return problem.New(http.StatusRequestTimeout, "too many bodies are arriving at once, and this was the slowest")
	case err != nil:
		return httpapi.ErrSlowBody
	}
	whole := *request // the server goes by the body of its own copy
	whole.Body = io.NopCloser(io.MultiReader(start, request.Body))
	c.SetRequest(&whole)
	return nil
}

// add cuts off the oldest if there are too many, so that slow clients cannot keep out a quick one.
func (u *uploads) add(own *upload) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.waiting = append(u.waiting, own)
	u.bytes += own.size
	for len(u.waiting) > limits.Requests || u.bytes > limits.UploadBytes {
		_ = u.waiting[0].response.SetReadDeadline(time.Now()) // or the server's own deadline ends it
		u.bytes -= u.waiting[0].size
		u.waiting = u.waiting[1:]
	}
}

// remove says whether the upload was still there.
func (u *uploads) remove(own *upload) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	i := slices.Index(u.waiting, own)
	if i >= 0 {
		u.waiting = slices.Delete(u.waiting, i, i+1)
		u.bytes -= own.size
	}
	return i >= 0
}
