//go:build unix

package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	. "example.com/bonuslab/shared/pgtest"
)

// servers start a broker for one test, and return its address.
var servers = map[string]func(*testing.T) string{
	"sql":      func(t *testing.T) string { return URL(t) },
	"rabbitmq": startRabbitMQ,
	"redis":    startRedis,
	"kafka":    startFakeKafka,
}

func startRedis(t *testing.T) string {
	port := freePorts(t, 1)[0]
	server := exec.Command(installed(t, "redis-server", "redis-server"),
		"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "")
	return serve(t, server, port)
}

// The rabbitmq-server on PATH is a wrapper that insists on the system's user and folders.
func startRabbitMQ(t *testing.T) string {
	found, _ := filepath.Glob("/usr/lib/rabbitmq/lib/rabbitmq_server-*/sbin/rabbitmq-server")
	server := exec.Command(installed(t, cmp.Or(append(found, "rabbitmq-server")...), "rabbitmq-server"))
	folder, ports := t.TempDir(), freePorts(t, 3)
	// Erlang would start its port mapper as a daemon that outlives the test.
	serve(t, exec.Command(installed(t, "epmd", "rabbitmq-server"), "-address", "127.0.0.1", "-port", ports[0]), ports[0])
	server.Env = append(os.Environ(), "HOME="+folder, "ERL_EPMD_PORT="+ports[0], "RABBITMQ_NODENAME=test@localhost",
		"RABBITMQ_NODE_IP_ADDRESS=127.0.0.1", "RABBITMQ_NODE_PORT="+ports[1], "RABBITMQ_DIST_PORT="+ports[2],
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}")
	for _, name := range []string{"MNESIA_BASE", "LOG_BASE", "ENABLED_PLUGINS_FILE", "CONFIG_FILE", "CONF_ENV_FILE"} {
		server.Env = append(server.Env, "RABBITMQ_"+name+"="+filepath.Join(folder, name))
	}
	return "amqp://guest:guest@" + serve(t, server, ports[1])
}

// kfake speaks Kafka's protocol inside this process. It is not Kafka.
func startFakeKafka(t *testing.T) string {
	cluster := Must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, topic)))(t)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

func installed(t *testing.T, program, debianPackage string) string {
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("this broker is not tested; on Debian, apt install %s", debianPackage)
	}
	Check(t, err)
	return path
}

func freePorts(t *testing.T, count int) (ports []string) {
	for range count {
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// serve runs a server until the test ends, and waits until it listens.
func serve(t *testing.T, server *exec.Cmd, port string) (address string) {
	start(t, server)
	address = "127.0.0.1:" + port
	Eventually(t, server.Path+" listens", func() bool {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		return err == nil && conn.Close() == nil
	})
	return address
}

// process is a program that a test has started.
type process struct {
	output func() string
	kill   func()
}

// start runs a program, with its children, until it is killed or the test ends.
func start(t *testing.T, cmd *exec.Cmd) process {
	log := Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	Check(t, cmd.Start())
	p := process{
		output: func() string { return string(Must(os.ReadFile(log.Name()))(t)) },
		kill: sync.OnceFunc(func() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended by itself
			_ = cmd.Wait()
		}),
	}
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("%s:\n%s", cmd, p.output())
		}
		Check(t, log.Close())
	})
	return p
}
