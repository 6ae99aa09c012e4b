package web

import (
	"bytes"
	"container/list"
	"fmt"
	"io"
	"net/http"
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
	slots, slow := make(chan struct{}, limits.Requests), &uploads{}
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
				return problem.New(http.StatusServiceUnavailable, fmt.Sprintf("more than %d requests at once; try again", limits.Requests))
			}
		}
	}
}

// uploads are the requests whose bodies are on their way, oldest first.
type uploads struct {
	mu      sync.Mutex
	waiting list.List
}

// await reads a body into memory, up to just past its limit. If there are too
// many, the oldest is cut off, so that slow clients cannot keep out a quick one.
func (u *uploads) await(c echo.Context) error {
	request := c.Request()
	if request.ContentLength == 0 {
		return nil
	}
	u.mu.Lock()
	if u.waiting.Len() >= limits.Requests {
		_ = u.waiting.Remove(u.waiting.Front()).(*http.ResponseController).SetReadDeadline(time.Now()) // or the server's own deadline ends it
	}
	own := u.waiting.PushBack(http.NewResponseController(c.Response().Writer))
	u.mu.Unlock()

	start, err := io.ReadAll(io.LimitReader(request.Body, limits.BodyBytes+1))

	u.mu.Lock()
	cutOff := own.Prev() == nil && u.waiting.Front() != own
	u.waiting.Remove(own)
	u.mu.Unlock()
	if cutOff {
		return problem.New(http.StatusRequestTimeout, fmt.Sprintf("more than %d bodies are arriving at once, and this was the slowest", limits.Requests))
	}
	if err != nil {
		return httpapi.ErrSlowBody
	}
	whole := *request // the server goes by the body of its own copy
	whole.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), request.Body))
	c.SetRequest(&whole)
	return nil
}
