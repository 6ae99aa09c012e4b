package lab

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"
	"rsc.io/qr"

	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/internal/room"
)

// teachersRoutes are on the lab's own listener, which the network cannot reach.
func (l *lab) teachersRoutes(routes *echo.Group) {
	routes.GET("/invitations", web.Report(l.invitations))
	routes.GET("/progress", func(c echo.Context) error { return c.JSON(http.StatusOK, l.room.Progress()) })
}

// invitation is one way into the room.
type invitation struct {
	room.Link
	QR []byte `json:"qr"` // a PNG image of the link
}

// invitations are made anew each time, because the laptop may have moved to another network.
func (l *lab) invitations(context.Context) (all []invitation, _ error) {
	for _, link := range l.room.Links(l.roomListener) {
		code, err := qr.Encode(link.String(), qr.M)
		if err != nil {
			return nil, err
		}
		all = append(all, invitation{Link: link, QR: code.PNG()})
	}
	return all, nil
}

func (l *lab) links() (all []string) {
	for _, link := range l.room.Links(l.roomListener) {
		all = append(all, link.String())
	}
	return all
}
