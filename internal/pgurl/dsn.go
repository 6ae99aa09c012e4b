package pgurl

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// AsDSN is for the calls of lib/pq that take no Config. While use runs, lib/pq reads the
// DSN as this Config. use holds up every Read, so it must not wait for the network.
func (c Config) AsDSN(use func(dsn string)) {
	names := c.overruled
	if len(c.Multi) > 0 { // lib/pq would add the DSN's hosts to those of the variables
		names = slices.Concat(names, []string{"PGHOST", "PGHOSTADDR", "PGPORT"})
	}
	environment.Lock()
	defer environment.Unlock()
	restore := hide(names)
	defer restore()
	use(dsn(c.settings()))
}

func (c Config) settings() map[string]string {
	all := map[string]string{}
	maps.Copy(all, c.Runtime)
	for field, value := range reflect.ValueOf(c.Config).Fields() {
		keyword := field.Tag.Get("postgres")
		if keyword != "" && keyword != "-" && !value.IsZero() {
			all[keyword] = fmt.Sprint(value)
		}
	}
	all["service"] = "" // what it says is in the Config already
	all["sslsni"] = strconv.FormatBool(c.SSLSNI)
	all["connect_timeout"] = strconv.Itoa(int(c.ConnectTimeout.Seconds()))
	for _, more := range c.Multi {
		all["host"] += "," + more.Host
		all["port"] += "," + strconv.Itoa(int(more.Port))
		if c.Hostaddr.IsValid() {
			address, _ := more.Hostaddr.MarshalText() // it never fails, and is empty for none
			all["hostaddr"] += "," + string(address)
		}
	}
	return all
}

var escaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// dsn writes settings in libpq's form keyword='value'.
func dsn(all map[string]string) string {
	var out strings.Builder
	for keyword, value := range all {
		out.WriteString(keyword + "='" + escaper.Replace(value) + "' ")
	}
	return out.String()
}
