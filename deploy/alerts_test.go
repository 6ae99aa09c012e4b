// Package deploy holds the files for running the services, and the test of the alerts.
package deploy

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

func TestEachAlertIsTestedAndHasAdvice(t *testing.T) {
	read := func(file string) string { return string(Must(os.ReadFile(file))(t)) }
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read("alerts.yaml"), -1)
	Equal(t, "there are alerts", len(alerts) > 0, true)
	for _, alert := range alerts {
		Contains(t, read("../docs/operations.md"), "| `"+alert[1]+"` |")
		Contains(t, read("alerts_test.yaml"), "alertname: "+alert[1]+", exp_alerts: [{")
	}
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the alerts are not tested; on Debian, apt install prometheus")
	}
	if output, err := exec.Command("promtool", "test", "rules", "alerts_test.yaml").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
