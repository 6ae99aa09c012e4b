package registration_test

import (
	"testing"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/explore"
)

func TestNoScheduleRegistersAnAddressTwiceOrWithoutItsEvent(t *testing.T) {
	t.Parallel()
	subject := explore.Service(registration.Options{}.Service())
	subject.Requests = []explore.Request{{Path: "/users", Body: `{"email": "ann@example.com", "name": "Ann"}`}}
	subject.Bounds.Faults = 2
	explore.Test(t, subject)
}
