package service

import (
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"example.com/bonuslab/shared/pgtest"
)

const (
	head   = "openapi: 3.0.3\ninfo: {title: t, version: '1'}\n"
	answer = `{get: {responses: {"200": {description: d,
  content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}}}}`
	shared = head + "paths: {/status: " + answer + ", /unwanted: " + answer + `}
components: {schemas: {Status: {type: array, items: {$ref: "#/components/schemas/Item"}},
  Item: {type: integer}, Unused: {type: integer}}}`
)

func merge(t *testing.T, own string) *openapi3.T {
	t.Helper()
	merged := pgtest.Must(mergeOpenAPI([]byte(own), []byte(shared), map[string]bool{"/status": true}))(t)
	doc := pgtest.Must(openapi3.NewLoader().LoadFromData(merged))(t)
	pgtest.Check(t, doc.Validate(t.Context()))
	return doc
}

func typeOf(doc *openapi3.T, path string) []string {
	return doc.Paths.Value(path).Get.Responses.Value("200").Value.Content["application/json"].Schema.Value.Type.Slice()
}

func TestOnlyWantedPathsAndWhatTheyNeedAreAdded(t *testing.T) {
	windows := "\ufeff" + strings.ReplaceAll(head, "\n", "\r\n")
	for _, own := range []string{head, head + "paths:\n", head + "paths: {}", windows} {
		doc := merge(t, own)
		pgtest.Equal(t, "paths, schemas", []int{doc.Paths.Len(), len(doc.Components.Schemas)}, []int{1, 2})
	}
}

func TestTheServicesOwnNamesAndPathsStay(t *testing.T) {
	const components = "}\ncomponents: {schemas: {Status: {type: string}, Item: {type: integer}}}"
	doc := merge(t, head+"paths: {/order: "+answer+components)
	pgtest.Equal(t, "its own, the shared",
		[][]string{typeOf(doc, "/order"), typeOf(doc, "/status")}, [][]string{{"string"}, {"array"}})
	pgtest.Equal(t, "schemas, with one Item", len(doc.Components.Schemas), 3)
	pgtest.Equal(t, "a path that it describes itself",
		typeOf(merge(t, head+"paths: {/status: "+answer+components), "/status"), []string{"string"})
}

func TestAFileThatIsNoDescriptionIsRefused(t *testing.T) {
	for own, cause := range map[string]string{"": "empty", "{}": "empty", "- a": "no YAML mapping", "a: [": "line 1"} {
		_, err := mergeOpenAPI([]byte(own), []byte(shared), nil)
		pgtest.Refused(t, err, cause)
	}
}
