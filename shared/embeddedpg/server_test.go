//go:build unix

package embeddedpg_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"example.com/bonuslab/shared/embeddedpg"
	. "example.com/bonuslab/shared/pgtest"
)

func TestAnInterruptEndsTheStartAndNotARunningServer(t *testing.T) {
	folder := openFolder(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	failed := make(chan error)
	go func() {
		_, err := embeddedpg.Start(ctx, embeddedpg.Options{Dir: folder})
		failed <- err
	}()
	Eventually(t, "it is starting", func() bool { return len(Must(filepath.Glob(folder+"/*"))(t)) > 0 })
	interrupt()
	err := <-failed
	onlyInterrupt := errors.Is(err, context.Canceled) && !strings.Contains(err.Error(), ":")
	Equal(t, fmt.Sprint(err, " is only the interrupt"), onlyInterrupt, true)

	ctx, interrupt = context.WithCancel(t.Context())
	server := Must(embeddedpg.Start(ctx, embeddedpg.Options{Dir: folder}))(t)
	interrupt()
	Exec(t, server.Admin, `SELECT pg_sleep(0.5)`) // a shutdown would end it
	Check(t, server.Close())
}
