package registration_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"example.com/bonuslab/registration"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/servicetest"
)

func register(t *testing.T, s *servicetest.Service, email string, headers ...string) (int, string) {
	body := Must(json.Marshal(registration.Form{Email: email}))(t)
	return s.Do("POST", "/users", string(body), headers...)
}

func answers(t *testing.T, s *servicetest.Service, want int, emails ...string) {
	t.Helper()
	for _, email := range emails {
		status, answer := register(t, s, email)
		Equal(t, fmt.Sprintf("%+q: %s", email, answer), status, want)
	}
}

func TestOneMailboxIsOneUser(t *testing.T) {
	s := start(t)
	for _, spellings := range [][]string{
		{"zoe\u0308@example.com", "zo\u00eb@example.com", "ZO\u00cb@EXAMPLE.com"},
		{"ada@bücher.example", "ada@xn--bcher-kva.example", "ada@XN--BCHER-KVA.example", "ada@bu\u0308cher。example"},
		{"bob@xn--bcher-kva.example", "bob@BÜCHER.example"},
		{"eve@example.com", "eve@ｅｘａｍｐｌｅ.com", "eve@example.com。"},
		{"\u0130z@example.com", "I\u0307z@example.com"},
		{"νίκος@example.com", "ΝΊΚΟΣ@example.com", "νίκοσ@example.com"},
		{"ada@νίκος.example", "ada@ΝΊΚΟΣ.example", "ada@xn--kxawhkp.example"},
		{"weiß@example.com", "WEIẞ@example.com"},
	} {
		status, answer := register(t, s, spellings[0])
		Equal(t, answer, status, 201)
		answers(t, s, 409, spellings[1:]...)
	}
	stored := Number(t, s.DB, `SELECT count(*) FROM users WHERE email = U&'zoe\0308@example.com'`)
	Equal(t, "an email is stored as it came", stored, 1)

	answers(t, s, 400,
		"eve\u200b@example.com",
		"eve@exam\u00adple.com",
		"\ufeffeve@example.com",
		"e\u00a0ve@example.com",
		"eve\ufe0f@example.com",
		"eve@-ü.example",
	)
	answers(t, s, 201,
		"zoe@example.com",
		"e.ve@example.com",
		"eve+1@example.com",
		"еve@example.com", // with a Cyrillic е
		"a@faß.example", "a@fass.example",
		"straße@example.com", "strasse@example.com",
		"a@my_host.example",
	)
}

func TestUsersThatAnOlderProgramStoredKeepTheirMailbox(t *testing.T) {
	s := start(t)
	store := func(emails ...string) {
		Check(t, postgres.Exec(t.Context(), s.DB, `
			INSERT INTO users (id, email, registered_at)
			SELECT gen_random_uuid(), unnest($1::text[]), now()`, postgres.List(emails)))
	}
	store("zoe\u0308@example.com", "zo\u00eb@example.com", "ada@bücher.example", "ada@xn--bcher-kva.example",
		"bob@bücher.example", "eve\u200b@example.com", "νίκος@example.com", "νίκοσ@example.com", "άρης@example.com")
	s.Start(run)

	for _, id := range Must(postgres.Select[string](t.Context(), s.DB, `SELECT id FROM users`))(t) {
		Equal(t, "a stored user", servicetest.Get[registration.User](s, "/users/"+id).ID, id)
	}
	answers(t, s, 409, "zo\u00eb@example.com", "ada@bu\u0308cher.example", "bob@xn--bcher-kva.example",
		"eve@example.com", "ΝΙ\u0301ΚΟΣ@example.com", "ΆΡΗΣ@example.com")

	digest := sha256.Sum256([]byte("{\"email\":\"eve\u200b@example.com\",\"name\":null,\"referral_code\":null}"))
	Check(t, postgres.Exec(t.Context(), s.DB, `
		INSERT INTO idempotency_keys
		SELECT 'k', 'register', $1, json_build_object('result', u) FROM users u WHERE email LIKE 'eve%'`, digest[:]))
	status, answer := register(t, s, "eve\u200b@example.com", "Idempotency-Key: k")
	Equal(t, "a retry of its request: "+answer, status, 201)
}
