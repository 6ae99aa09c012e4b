package pgurl

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lib/pq"
)

// Config is what a URL asks of the connection and of its socket.
type Config struct {
	pq.Config
	Dialer net.Dialer
}

// environment is held while the PG* variables are read or hidden.
var environment sync.Mutex

// Read turns a URL into a Config. The URL wins: a PG* variable only fills in what it leaves out.
func Read(address string) (config Config, err error) {
	u, err := Parse(address)
	if err != nil {
		return config, err
	}
	environment.Lock()
	defer environment.Unlock()
	all := settings(u)
	hidden := overruled(all)
	if err := dropUnsupported(all); err != nil {
		return config, err
	}
	if err := takeKeepalives(all, &config.Dialer); err != nil {
		return config, err
	}
	var dsn strings.Builder
	for keyword, value := range all {
		dsn.WriteString(keyword + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "' ")
	}
	without(hidden, func() { config.Config, err = parse(dsn.String(), all) })
	return config, err
}

// parse lets a service file fill in what the URL leaves out. lib/pq would let it win.
func parse(dsn string, all map[string]string) (pq.Config, error) {
	plain, err := pq.NewConfig(dsn + "service=''")
	if err != nil {
		return plain, err
	}
	served, err := pq.NewConfig(dsn)
	if err != nil && all["host"] != "" && all["service"] == "" && strings.Contains(err.Error(), "not found") {
		return plain, nil // $PGSERVICE is left over from something else
	}
	if err != nil {
		return served, fmt.Errorf("the service that the URL or $PGSERVICE names: %w", err)
	}
	for field, value := range reflect.ValueOf(&served).Elem().Fields() {
		if all[field.Tag.Get("postgres")] != "" {
			value.Set(reflect.ValueOf(plain).FieldByIndex(field.Index))
		}
	}
	if all["host"] != "" {
		served.Hostaddr, served.Multi = plain.Hostaddr, plain.Multi
	}
	return served, nil
}

// unsupported are libpq's security settings that lib/pq lacks, each with the values that demand nothing.
var unsupported = map[string][]string{
	"channel_binding": {"disable", "prefer"}, "gssencmode": {"disable", "prefer"}, "sslcertmode": {"allow"},
	"sslcompression": {"0", "1"}, "gssdelegation": {"0"}, "requiressl": {"0"},
	"require_auth": nil, "requirepeer": nil, "sslcrl": nil, "sslcrldir": nil, "sslpassword": nil,
}

func dropUnsupported(all map[string]string) error {
	for keyword, harmless := range unsupported {
		value := cmp.Or(all[keyword], os.Getenv(variable(keyword)))
		switch {
		case value == "" || slices.Contains(harmless, value):
			delete(all, keyword)
		case all[keyword] != "":
			return fmt.Errorf("the driver cannot honour %s; take it out of the URL, and use sslmode=verify-full to check the server", keyword)
		default:
			return fmt.Errorf("the driver cannot honour $%s; unset it, and use sslmode=verify-full to check the server", variable(keyword))
		}
	}
	return nil
}

func takeKeepalives(all map[string]string, dialer *net.Dialer) error {
	numbers := map[string]int{"keepalives": 1, "keepalives_idle": 0, "keepalives_interval": 0, "keepalives_count": 0, "tcp_user_timeout": 0}
	for keyword := range numbers {
		if value, given := all[keyword]; given {
			n, err := strconv.Atoi(value)
			if err != nil || n < 0 {
				return fmt.Errorf("%s must be a whole number", keyword)
			}
			numbers[keyword] = n
		}
		delete(all, keyword) // tcp_user_timeout needs nothing: every call has a deadline
	}
	dialer.KeepAlive, dialer.KeepAliveConfig = -1, net.KeepAliveConfig{
		Enable: numbers["keepalives"] != 0, Count: numbers["keepalives_count"],
		Idle: time.Duration(numbers["keepalives_idle"]) * time.Second, Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
	}
	return nil
}

// overruled lists the variables that lib/pq would refuse, or let win over the URL.
func overruled(all map[string]string) []string {
	hidden := []string{"PGDATESTYLE", "PGCLIENTENCODING", "PGREALM", "PGGSSLIB", "PGKRBSRVNAME"}
	if all["host"] != "" {
		hidden = append(hidden, "PGHOSTADDR")
	}
	for keyword := range unsupported {
		hidden = append(hidden, variable(keyword))
	}
	for keyword := range all {
		hidden = append(hidden, variable(keyword))
	}
	return hidden
}

func variable(keyword string) string {
	return "PG" + strings.ToUpper(strings.ReplaceAll(keyword, "_", ""))
}

// without unsets variables for a moment, because lib/pq reads only the process's own.
func without(variables []string, do func()) {
	for _, name := range variables {
		if value, set := os.LookupEnv(name); set && os.Unsetenv(name) == nil {
			defer os.Setenv(name, value)
		}
	}
	do()
}
