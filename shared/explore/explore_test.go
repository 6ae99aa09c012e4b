package explore_test

import (
	"testing"

	"example.com/bonuslab/shared/explore"
	. "example.com/bonuslab/shared/pgtest"
)

func TestMain(m *testing.M) { Main(m) }

func search(t *testing.T, subject explore.Subject) explore.Result {
	t.Helper()
	return Must(explore.Search(t.Context(), Server(t).URL("postgres"), subject))(t)
}
