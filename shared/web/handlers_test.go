package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

func TestAUUIDInABodyHasOneSpelling(t *testing.T) {
	type loan struct {
		Member web.UUID `json:"member"`
	}
	read := func(member string) (loan, error) {
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"member":"`+member+`"}`))
		return web.Body[loan](echo.New().NewContext(request, httptest.NewRecorder()))
	}
	id := events.NewID()
	Equal(t, "the id", Must(read(" "+strings.ToUpper(id)))(t).Member, web.UUID(id))
	_, err := read("nobody")
	Refused(t, err, "member has the wrong type or form")
}
