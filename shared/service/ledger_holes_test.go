package service_test

import (
	"strings"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v3/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
	"example.com/bonuslab/shared/web"
)

func metrics(s *servicetest.Service) string {
	_, text := s.Do("GET", "/metrics", "")
	return text
}

func TestMessagesDeletedFromTheBusAreReportedUntilTheyAreCleared(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t)
	s.Publish(updated, orders(10)...)
	Exec(t, s.BusDB(), `DELETE FROM bus_messages WHERE position IN (1, 4, 5, 10)`)
	drained(s.Start(shop(shipping)))
	Equal(t, "rows, missing", []int64{rows(t, s)[0], overview(s).Missing}, []int64{6, 4})
	Contains(t, metrics(s), `ledger_missing_messages{topic="order.updated"} 4`)
	Eventually(t, "the log says so", func() bool { return strings.Contains(s.Log(), "hole: messages were gone") })

	Must(web.Post[struct{}](t.Context(), s.Client, "/admin/holes/clear", servicetest.Why))(t)
	Exec(t, s.BusDB(), `DELETE FROM bus_messages WHERE position = 7`) // it has been read
	Must(web.Post[struct{}](t.Context(), s.Client, "/admin/rewind", servicetest.Why))(t)
	s.Deliver(updated, paid("later", "a"))
	Equal(t, "missing, after a rewind over the same holes", overview(s).Missing, 0)

	s.Stop()
	Exec(t, s.DB, `UPDATE ledger_positions SET position = 5`) // a restore from before it was read
	Equal(t, "missing, after a restore", overview(s.Start(shop(shipping))).Missing, 1)
}

func TestTheTableOfAStockPublisherIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	Equal(t, "warnings", len(overview(s).Warnings), 0)
	config := wsql.PublisherConfig{SchemaAdapter: wsql.DefaultPostgreSQLSchema{}, AutoInitializeSchema: true}
	stock := Must(wsql.NewPublisher(s.BusDB(), config, watermill.NopLogger{}))(t)
	Check(t, stock.Publish(updated, message.NewMessage("1", []byte(paid("1", "a")))))
	Contains(t, overview(s).Warnings[0], "watermill_order.updated")
	Contains(t, metrics(s), `ledger_stray_table{topic="order.updated"} 1`)
	s.Start(shop(shipping))
	Eventually(t, "the log warns", func() bool { return strings.Contains(s.Log(), "stock watermill-sql publisher") })
}

func TestWithoutTheBusTheOtherGaugesStay(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t).Start(shop(shipping))
	s.Deliver(updated, "junk")
	const labels = `{consumer="shipping@1",topic="order.updated"}`
	Contains(t, metrics(s), "ledger_bus_up 1", "ledger_backlog 0", "ledger_consumer_backlog"+labels+" 0")

	name := Must(postgres.One[string](t.Context(), s.BusDB(), `SELECT current_database()`))(t)
	Exec(t, s.DB, `ALTER DATABASE `+name+` ALLOW_CONNECTIONS false`)
	Exec(t, s.DB, `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '`+name+`'`)
	Contains(t, metrics(s), "ledger_bus_up 0", "ledger_parked 1", "ledger_gap 0", "ledger_consumer_parked"+labels+" 1")
	Equal(t, "an unknown backlog looks like none", strings.Contains(metrics(s), "ledger_backlog"), false)
}
