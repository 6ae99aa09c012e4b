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
var parts = regexp.MustCompile(`(?is)^postgres(?:ql)?://` +
	`(?:([^/?]*)@)?` + // the login
	`([^/?#]*)` + // the hosts
	`(?:/([^?#]*))?` + // the database
	`(?:\?([^#]*))?` + // the query
	`(?:#.*)?$`)

var hostAndPort = regexp.MustCompile(`^(?:\[([^\]]+)\]|([^:\[\]]*))(?::(\d*))?$`)

var errForm = errors.New("not a URL of the form postgres://user:password@host:port/database; " +
	"in a password, write / as %2F, ? as %3F and % as %25")

// Parse cuts a URL into its parts. Host may be a list, with commas.
func Parse(address string) (*url.URL, error) {
	match := parts.FindStringSubmatch(strings.TrimSpace(address))
	if match == nil {
		return nil, errForm
	}
	login, hosts, database, query := match[1], match[2], match[3], match[4]
	slashInPassword := login == "" && strings.Contains(hosts, ":") && strings.Contains(database, "@")
	if slashInPassword {
		return nil, errForm
	}
	for host := range strings.SplitSeq(hosts, ",") {
		if !hostAndPort.MatchString(host) {
			return nil, errForm
		}
	}
	user, password, _ := strings.Cut(login, ":")
	for _, part := range []*string{&user, &password, &hosts, &database} {
		unescaped, err := url.PathUnescape(*part)
		if err != nil {
			return nil, errForm
		}
		*part = unescaped
	}
	if _, err := url.ParseQuery(query); err != nil {
		return nil, errForm
	}
	return &url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(user, password),
		Host:     hosts,
		Path:     "/" + database,
		RawQuery: query,
	}, nil
}

// settings are a URL's parts under libpq's keywords.
func settings(u *url.URL) map[string]string {
	all := map[string]string{}
	set := func(keyword, value string) {
		if strings.Trim(value, ",") != "" {
			all[keyword] = value
		}
	}
	hosts, ports := splitHosts(u.Host)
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

func splitHosts(list string) (hosts, ports []string) {
	for entry := range strings.SplitSeq(list, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host = strings.Trim(entry, "[]")
		}
		hosts = append(hosts, host)
		ports = append(ports, port)
	}
	if strings.Join(ports, "") != "" {
		ports[0] = cmp.Or(ports[0], "5432") // lib/pq fills in only the later ones
	}
	return hosts, ports
}
