package events_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/text"
)

const (
	user  = "5f0c6a52-8d1e-4b7a-9c33-0a1b2c3d4e01"
	sound = `{"specversion":"1.0","id":"1","source":"/registration","type":"user.registered",` +
		`"schemaversion":1,"data":{"user_id":"` + user + `"}}`
)

func with(member string) string { return strings.Replace(sound, `"data"`, member+`,"data"`, 1) }

var rejected = map[string]string{
	``:                                    "found nothing",
	`null`:                                "expected a JSON object",
	`hello`:                               "expected a JSON object",
	sound + `{}`:                          "invalid JSON",
	with(`"id":"2"`):                      "duplicate",
	with(`"SCHEMAVERSION":2`):             "spell it schemaversion",
	with(`"time":"yesterday"`):            "RFC 3339",
	with(`"time":"0000-01-01T00:00:00Z"`): "RFC 3339",
	with(`"subject":7`):                   "subject must be a string",
	with(`"datacontenttype":"text/xml"`):  "must be JSON",
	with(`"x":"` + "\xff" + `"`):          "UTF-8",
	with(`"x":` + strings.Repeat("[", 70) + strings.Repeat("]", 70)):     "nested deeper",
	strings.Replace(sound, `"1.0"`, `"0.3"`, 1):                          "specversion",
	strings.Replace(sound, `"id":"1"`, `"id":"a\u0000"`, 1):              "control character",
	strings.Replace(sound, `"id":"1"`, `"id":null`, 1):                   "id is missing",
	strings.Replace(sound, `"1",`, `"`+strings.Repeat("x", 513)+`",`, 1): "the limit is 512",
	strings.Replace(sound, `schemaversion`, `schemaVersion`, 1):          "spell it schemaversion",
	strings.Replace(sound, `"schemaversion":1,`, ``, 1):                  "schemaversion is missing",
	strings.Replace(sound, `:1,`, `:1.5,`, 1):                            "whole number",
	strings.Replace(sound, `:1,`, `:null,`, 1):                           "whole number",
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for payload, cause := range rejected {
		_, err := events.Parse([]byte(payload))
		Refused(t, err, cause)
	}
}

func TestParseAcceptsEverySpellingThatHasOneMeaning(t *testing.T) {
	for _, payload := range []string{
		sound, " \r\n" + sound + "\r\n", strings.Replace(sound, `:1,`, `:"1",`, 1), strings.Replace(sound, `:1,`, `:1.0,`, 1),
		with(`"subject":null,"time":null,"datacontenttype":null`), with(`"x-odd":{"a":[1]},"traceparent":7`),
		with(`"time":"2026-01-05t10:00:00.5+02:00","datacontenttype":"Application/JSON; charset=utf-8"`),
	} {
		e := Must(events.Parse([]byte(payload)))(t)
		Equal(t, payload, e.SchemaVersion, 1)
		Equal(t, payload, Must(events.UserRegisteredV1(e.Data))(t).UserID, user)
	}
}

func TestParseReadsOtherSpellingsOfTheTimeAndTheData(t *testing.T) {
	for _, stamp := range []string{
		"2026-01-05 10:00:00Z",
		"2026-01-05T10:00:00+0000",
		"2026-01-05 12:00:00.000+02",
		"2026-01-05 04:30:00 -0530 XYZ",
		"2026-01-05 10:00:00 UTC",
	} {
		e := Must(events.Parse([]byte(with(`"time":"` + stamp + `"`))))(t)
		Equal(t, stamp, e.Time, time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC))
	}
	_, err := events.Parse([]byte(with(`"time":"2026-01-05 10:00:00"`)))
	Refused(t, err, "with its zone")

	var theirs sdk.Event
	Check(t, json.Unmarshal([]byte(sound), &theirs))
	Check(t, theirs.SetData(sdk.ApplicationJSON, theirs.Data())) // given bytes, the SDK writes base64
	payload := Must(json.Marshal(theirs))(t)
	Contains(t, string(payload), "data_base64")
	Equal(t, "the user", Must(events.UserRegisteredV1(Must(events.Parse(payload))(t).Data))(t).UserID, user)
	Check(t, theirs.SetData(sdk.ApplicationJSON, []byte("no JSON")))
	_, err = events.Parse(Must(json.Marshal(theirs))(t))
	Refused(t, err, "must be JSON in base64")
	_, err = events.Parse([]byte(with(`"data_base64":"e30="`)))
	Refused(t, err, "not both")
}

func TestReadersRefuseDataThatDoesNotFit(t *testing.T) {
	for _, amount := range []string{`0`, `-1`, `1.5`, `"50"`, `null`, `1000001`, `1e400`, `99999999999999999999`} {
		_, err := events.BonusGrantV1([]byte(`{"user_id":"` + user + `","amount":` + amount + `}`))
		Refused(t, err, "whole number from 1 to 1000000")
	}
	for data, cause := range map[string]string{
		`{}`:                           "user_id is missing",
		`{"USER_ID":"` + user + `"}`:   "user_id is missing",
		`{"user_id":7}`:                "user_id has the wrong type",
		`{"user_id":"{` + user + `}"}`: "must be a UUID",
		`{"user_id":"` + user + `","referral_code":"\u0000"}`: "control character",
	} {
		_, err := events.UserRegisteredV2([]byte(data))
		Refused(t, err, cause)
	}
	for key, cause := range map[string]string{
		``:           "key is missing",
		`,"key":" "`: "key is missing",
		`,"key":812`: "key has the wrong type",
	} {
		_, err := events.BonusGrantV2([]byte(`{"user_id":"` + user + `","amount":5` + key + `}`))
		Refused(t, err, cause)
	}
	Equal(t, "an id in upper case", Must(events.UserID("id", strings.ToUpper(user)))(t), user)
}

func TestWhatWeWriteAndEachExampleFitTheSDKAndTheSchema(t *testing.T) {
	write := func(eventType string, version int, data events.Data) []byte {
		e := Must(events.New("/r", eventType, version, data))(t)
		return Must(e.Marshal())(t)
	}
	grant := events.BonusGrant{UserID: user, Amount: 50}
	keyed := events.KeyedGrant{UserID: user, Amount: 5, Key: "k"}
	payloads := map[string][][]byte{
		"user.registered.v2.json": {write(events.UserRegisteredType, 2, events.UserRegistered{UserID: user})},
		"bonus.grant.v1.json":     {write(events.BonusGrantType, 1, grant)},
		"bonus.grant.v2.json":     {write(events.BonusGrantType, 2, keyed)},
	}
	schemas := Must(filepath.Glob("schemas/*.json"))(t)
	Equal(t, "schemas, one for each example", len(schemas), len(Must(os.ReadDir("examples"))(t)))
	for _, file := range schemas {
		name := filepath.Base(file)
		schema := Must(jsonschema.NewCompiler().Compile(file))(t)
		for _, payload := range append(payloads[name], Must(os.ReadFile("examples/"+name))(t)) {
			var theirs sdk.Event
			Check(t, json.Unmarshal(payload, &theirs))
			Check(t, theirs.Validate())
			ours := Must(events.Parse(Must(json.Marshal(theirs))(t)))(t) // as the SDK writes it
			Equal(t, "id", ours.ID, theirs.ID())
			Check(t, schema.Validate(Must(jsonschema.UnmarshalJSON(strings.NewReader(string(ours.Data))))(t)))
		}
	}
}

// Whatever Parse returns must be safe to store and to print, even beside an error.
func FuzzParse(f *testing.F) {
	f.Add([]byte(sound))
	for payload := range rejected {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		e, err := events.Parse(payload)
		for _, attribute := range []string{e.ID, e.Source, e.Type, e.Subject} {
			Check(t, text.Check("an attribute", attribute, limits.IDBytes))
		}
		if err != nil {
			Check(t, text.Check("the reason", err.Error(), 2000))
			return
		}
		Equal(t, "it is JSON", json.Valid(payload), true)
		for _, read := range []func([]byte) (events.UserRegistered, error){
			events.UserRegisteredV1, events.UserRegisteredV2, events.UserRegisteredV3,
		} {
			if data, err := read(e.Data); err == nil {
				Equal(t, "the length of a user id", len(data.UserID), 36)
			}
		}
	})
}
