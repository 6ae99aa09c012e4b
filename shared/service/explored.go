package service

import (
	"crypto/rand"
	"database/sql"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/bonuslab/shared/clock"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/web"
)

// With these two methods, explore.Service runs a definition without a bus or a listener.

// LedgerConfig has the contracts that the service runs by default.
func (d Definition) LedgerConfig() ledger.Config {
	return ledger.Config{Contracts: d.contracts(), Enabled: d.Enabled}
}

// Handler serves the definition's own routes, for a test. Every request counts as having the admin
// token. Its Service has no Bus and no Outbox. l is nil if there are no contracts.
func (d Definition) Handler(db *sql.DB, l *ledger.Ledger) http.Handler {
	s := &Service{
		Config:     Config{Log: slog.New(slog.DiscardHandler), Clock: &clock.Clock{}, AdminToken: rand.Text()},
		Name:       d.Name,
		DB:         db,
		Ledger:     l,
		Metrics:    prometheus.NewRegistry(),
		definition: d,
	}
	s.Routes = web.New(s.Log)
	s.Token = web.RequireToken(s.AdminToken)
	s.Admin = s.Routes.Group("/admin", s.Token)
	if d.Routes != nil {
		d.Routes(s)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+s.AdminToken)
		s.Routes.ServeHTTP(w, r)
	})
}
