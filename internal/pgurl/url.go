// Package pgurl reads a PostgreSQL URL as hosts hand it out, into what lib/pq
// needs. No error quotes the URL, which holds a password.
package pgurl

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"
)

// parts cuts a URL as libpq does. net/url refuses several hosts, and
// characters such as ^ that generated passwords hold.
var parts = regexp.MustCompile(`(?is)^postgres(?:ql)?://(?:([^/?]*)@)?([^/?#]*)(?:/([^?#]*))?(?:\?([^#]*))?(?:#.*)?$`)

var hostAndPort = regexp.MustCompile(`^(?:\[([^\]]+)\]|([^:\[\]]*))(?::(\d*))?$`)

var errForm = errors.New("not a URL of the form postgres://user:password@host:port/database; in a password, write / as %2F, ? as %3F and % as %25")

// Parse cuts a URL into its parts. Host may be a list, with commas.
func Parse(address string) (*url.URL, error) {
	match := parts.FindStringSubmatch(strings.TrimSpace(address))
	if match == nil || match[1] == "" && strings.Contains(match[2], ":") && strings.Contains(match[3], "@") { // a / in the password
		return nil, errForm
	}
	for host := range strings.SplitSeq(match[2], ",") {
		if !hostAndPort.MatchString(host) {
			return nil, errForm
		}
	}
	user, password, _ := strings.Cut(match[1], ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	host, hostErr := url.PathUnescape(match[2])
	database, databaseErr := url.PathUnescape(match[3])
	_, queryErr := url.ParseQuery(match[4])
	if cmp.Or(userErr, passwordErr, hostErr, databaseErr, queryErr) != nil {
		return nil, errForm
	}
	return &url.URL{Scheme: "postgres", User: url.UserPassword(user, password), Host: host, Path: "/" + database, RawQuery: match[4]}, nil
}

// settings are a URL's parts under libpq's keywords.
func settings(u *url.URL) map[string]string {
	var hosts, ports []string
	for entry := range strings.SplitSeq(u.Host, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host = strings.Trim(entry, "[]")
		}
		hosts, ports = append(hosts, host), append(ports, port)
	}
	all := map[string]string{}
	set := func(keyword, value string) {
		if strings.Trim(value, ",") != "" {
			all[keyword] = value
		}
	}
	if strings.Join(ports, "") != "" {
		ports[0] = cmp.Or(ports[0], "5432") // lib/pq fills in only the later ones
	}
	password, _ := u.User.Password()
	set("user", u.User.Username())
	set("password", password)
	set("host", strings.Join(hosts, ","))
	set("port", strings.Join(ports, ","))
	set("dbname", u.Path[1:])
	for keyword, values := range u.Query() {
		set(keyword, values[0])
	}
	return all
}
