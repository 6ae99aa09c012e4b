package deploy

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	. "example.com/bonuslab/shared/pgtest"
)

// Older Compose keeps a container, and so its volume, unless the container's own settings have changed.
func TestAnotherVariantReplacesEveryContainer(t *testing.T) {
	var compose struct {
		Services map[string]map[string]any
		Volumes  map[string]struct{ Name string }
	}
	Check(t, yaml.Unmarshal([]byte(read(t, "../compose.yaml")), &compose))
	Equal(t, "there are containers and volumes", len(compose.Services) > 0 && len(compose.Volumes) > 0, true)
	for name, settings := range compose.Services {
		Equal(t, name+" depends on the variant", strings.Contains(fmt.Sprint(settings), "${VARIANT"), true)
	}
	for _, volume := range compose.Volumes {
		Contains(t, volume.Name, "${VARIANT")
	}
}
