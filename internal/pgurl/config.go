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
	"time"

	"github.com/lib/pq"
)

// Config is what a URL asks of the connection and of its socket.
type Config struct {
	pq.Config
	Dialer net.Dialer

	overruled []string // the variables that lib/pq must not see
}

// Read turns a URL into a Config. The URL wins: a PG* variable only fills in what it leaves out.
func Read(address string) (Config, error) {
	u, err := Parse(address)
	if err != nil {
		return Config{}, err
	}
	environment.Lock()
	defer environment.Unlock()
	all := settings(u)
	config := Config{overruled: overruled(all)}
	if err := dropUnsupported(all); err != nil {
		return Config{}, err
	}
	config.Dialer, err = takeKeepalives(all)
	if err != nil {
		return Config{}, err
	}
	restore := hide(config.overruled)
	defer restore()
	config.Config, err = parse(all)
	return config, err
}

// parse lets a service file fill in what the URL leaves out. lib/pq would let it win.
func parse(all map[string]string) (pq.Config, error) {
	plain, err := pq.NewConfig(dsn(all) + "service=''")
	if err != nil {
		return plain, err
	}
	served, err := pq.NewConfig(dsn(all))
	if err != nil {
		needsNoService := all["host"] != "" && all["service"] == ""
		if needsNoService && strings.Contains(err.Error(), "not found") {
			return plain, nil // $PGSERVICE is left over from something else
		}
		return served, fmt.Errorf("the service that the URL or $PGSERVICE names: %w", err)
	}
	for field, value := range reflect.ValueOf(&served).Elem().Fields() {
		if all[field.Tag.Get("postgres")] != "" {
			value.Set(reflect.ValueOf(plain).FieldByIndex(field.Index))
		}
	}
	if all["host"] != "" {
		served.Hostaddr = plain.Hostaddr
		served.Multi = plain.Multi
	}
	return served, nil
}

// unsupported are libpq's security settings that lib/pq lacks, each with the values that demand nothing.
var unsupported = map[string][]string{
	"channel_binding": {"disable", "prefer"},
	"gssdelegation":   {"0"},
	"gssencmode":      {"disable", "prefer"},
	"require_auth":    nil,
	"requirepeer":     nil,
	"requiressl":      {"0"},
	"sslcertmode":     {"allow"},
	"sslcompression":  {"0", "1"},
	"sslcrl":          nil,
	"sslcrldir":       nil,
	"sslpassword":     nil,
}

func dropUnsupported(all map[string]string) error {
	const instead = "use sslmode=verify-full to check the server"
	for keyword, harmless := range unsupported {
		value := cmp.Or(all[keyword], os.Getenv(variable(keyword)))
		switch {
		case value == "" || slices.Contains(harmless, value):
			delete(all, keyword)
		case all[keyword] != "":
			return fmt.Errorf("the driver cannot honour %s; take it out of the URL, and %s", keyword, instead)
		default:
			return fmt.Errorf("the driver cannot honour $%s; unset it, and %s", variable(keyword), instead)
		}
	}
	return nil
}

func takeKeepalives(all map[string]string) (net.Dialer, error) {
	numbers := map[string]int{
		"keepalives":          1,
		"keepalives_idle":     0,
		"keepalives_interval": 0,
		"keepalives_count":    0,
		"tcp_user_timeout":    0, // it needs nothing: every call has a deadline
	}
	for keyword := range numbers {
		value, given := all[keyword]
		if !given {
			continue
		}
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return net.Dialer{}, fmt.Errorf("%s must be a whole number", keyword)
		}
		numbers[keyword] = n
		delete(all, keyword)
	}
	return net.Dialer{
		KeepAlive: -1,
		KeepAliveConfig: net.KeepAliveConfig{
			Enable:   numbers["keepalives"] != 0,
			Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
			Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
			Count:    numbers["keepalives_count"],
		},
	}, nil
}
