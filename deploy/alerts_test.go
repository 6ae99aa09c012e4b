package deploy

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

func TestEachAlertIsTestedAndHasAdvice(t *testing.T) {
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "alerts.yaml"), -1)
	Equal(t, "there are alerts", len(alerts) > 0, true)
	for _, alert := range alerts {
		Contains(t, read(t, "../docs/operations.md"), "| `"+alert[1]+"` |")
		Contains(t, read(t, "alerts_test.yaml"), "alertname: "+alert[1]+", exp_alerts: [{")
	}
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	_, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("the alerts are not tested; on Debian, apt install prometheus")
	}
	output, err := exec.Command("promtool", "test", "rules", "alerts_test.yaml").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
