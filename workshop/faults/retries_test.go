//go:build unix

package faults

import (
	"fmt"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/workshop/natsserver"
	"example.com/bonuslab/workshop/stack"
)

func TestAHandlerFailsForAWhileAndEveryoneIsPaidByNobodysHand(t *testing.T) {
	t.Parallel()
	for _, nats := range []bool{false, true} {
		t.Run(fmt.Sprint("JetStream and --batch: ", nats), func(t *testing.T) {
			t.Parallel()
			var config stack.Config
			if nats {
				url, stop, err := natsserver.Start()
				Check(t, err)
				t.Cleanup(stop)
				config.BusURL = url
				config.Batch = true
			}
			w := prepare(t, Server(t), config)
			w.start(registration, bonus)

			w.exec(bonus, `ALTER TABLE users_who_received_bonus RENAME TO away`)
			w.publishUsers(150, 2)
			Eventually(t, "some have failed five times", func() bool {
				return w.number(bonus, `SELECT count(*) FROM ledger_queue WHERE failures >= 5`) > 0
			})
			w.Kill(bonus)
			w.start(bonus)
			w.register(3)
			Eventually(t, "the other contract has gone on", func() bool {
				return w.number(bonus, `SELECT count(*) FROM members_v1`) == 153
			})
			w.exec(bonus, `ALTER TABLE away RENAME TO users_who_received_bonus`)
			w.settled()
		})
	}
}
