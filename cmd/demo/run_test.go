//go:build unix

package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

// The checkout is links to this one, so that up's note does not replace that of a real make up.
func TestRunStartsAServiceBesideUpAndItsDatabaseGoesWithUps(t *testing.T) {
	t.Parallel()
	checkout := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum", "examples", "internal", "shared"} {
		Check(t, os.Symlink(Must(filepath.Abs("../../"+name))(t), filepath.Join(checkout, name)))
	}
	there := func(args ...string) *exec.Cmd {
		cmd := demo(t, args...)
		cmd.Dir = checkout
		return cmd
	}
	for name, cause := range map[string]string{
		"referrals": "first start make up",
		"nobody":    "there is no cmd/nobody",
		"../x":      "name a service",
	} {
		output, _ := there("run", name).CombinedOutput()
		Contains(t, string(output), cause)
	}

	u := awaitUp(t, there("up", "--postgres-url", Server(t).AdminURL()))
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	Check(t, listener.Close())
	referrals := there("run", "referrals", "--", "--listen", listener.Addr().String())
	referrals.Stderr = t.Output()
	Check(t, referrals.Start())
	user := u.register(t)
	client := web.Client{URL: "http://" + listener.Addr().String(), Token: u.registration.Token}
	Eventually(t, "referrals knows the user", func() bool {
		_, err := web.Get[struct{}](t.Context(), client, "/users/"+user)
		return err == nil
	})
	help := Must(there("run", "referrals", "--", "--help").Output())(t)
	Contains(t, string(help), "The referrals service.", "projections")
	const databases = `SELECT count(*) FROM pg_database WHERE datname LIKE '%referrals'`
	Equal(t, "its databases", Number(t, Server(t).Admin, databases), 1)

	for _, cmd := range []*exec.Cmd{referrals, u.Cmd} {
		Check(t, cmd.Process.Signal(syscall.SIGINT))
		Check(t, cmd.Wait())
	}
	Equal(t, "its databases afterwards", Number(t, Server(t).Admin, databases), 0)
	_, err := os.Stat(filepath.Join(checkout, upNoteFile))
	Refused(t, err, "no such file")
}
