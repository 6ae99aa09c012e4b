package pgurl

import (
	"os"
	"strings"
	"sync"
)

// environment is held while the PG* variables are read or hidden.
var environment sync.Mutex

// overruled lists the variables that lib/pq would refuse, or let win over the URL.
func overruled(all map[string]string) []string {
	names := []string{"PGDATESTYLE", "PGCLIENTENCODING", "PGREALM", "PGGSSLIB", "PGKRBSRVNAME"}
	if all["host"] != "" {
		names = append(names, "PGHOSTADDR")
	}
	for keyword := range unsupported {
		names = append(names, variable(keyword))
	}
	for keyword := range all {
		names = append(names, variable(keyword))
	}
	return names
}

func variable(keyword string) string {
	return "PG" + strings.ToUpper(strings.ReplaceAll(keyword, "_", ""))
}

// hide unsets variables for a moment, because lib/pq reads only the process's own.
// Neither call can fail for a variable that was set.
func hide(names []string) (restore func()) {
	hidden := map[string]string{}
	for _, name := range names {
		value, set := os.LookupEnv(name)
		if set {
			hidden[name] = value
			_ = os.Unsetenv(name)
		}
	}
	return func() {
		for name, value := range hidden {
			_ = os.Setenv(name, value)
		}
	}
}
