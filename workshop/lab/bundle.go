package lab

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
)

var (
	stylesheetLink = regexp.MustCompile(`href="([a-z-]+\.css)"`)
	mainScript     = []byte(`<script type="module" src="main.js"></script>`)
)

// recordedPolicy lets the file load nothing but what it holds.
const recordedPolicy = "default-src 'none'; script-src data: 'unsafe-inline'; style-src data:; img-src data:"

const recordedScripts = `<meta http-equiv="Content-Security-Policy" content="` + recordedPolicy + `">
  <script type="application/json" id="recording">%s</script>
  <script type="importmap">{"imports": %s}</script>
  <script type="module">import "main.js";</script>`

// bundle puts the page's own files and a recording into one HTML file. An import map finds each
// script by its name, and gives the page recorded.js where it asks for server.js.
func bundle(r *recording) ([]byte, error) {
	var failed error
	read := func(name string) []byte {
		content, err := fs.ReadFile(page, name)
		failed = errors.Join(failed, err)
		return content
	}
	dataURL := func(kind string, content []byte) string {
		return "data:" + kind + ";charset=utf-8;base64," + base64.StdEncoding.EncodeToString(content)
	}

	names, _ := fs.Glob(page, "*.js") // the pattern is sound
	scripts := map[string]string{}
	for _, name := range names { // a data URL has no folder, so a script in one cannot import "./name"
		script := bytes.ReplaceAll(read(name), []byte(` from "./`), []byte(` from "`))
		scripts[name] = dataURL("text/javascript", script)
	}
	scripts["server.js"] = scripts["recorded.js"]
	delete(scripts, "recorded.js")
	imports, _ := json.Marshal(scripts) // it has only strings

	html := stylesheetLink.ReplaceAllFunc(read("index.html"), func(link []byte) []byte {
		name := string(stylesheetLink.FindSubmatch(link)[1])
		return fmt.Appendf(nil, "href=%q", dataURL("text/css", read(name)))
	})
	if failed != nil {
		return nil, failed
	}

	recorded, err := json.Marshal(r) // it escapes "<", so no text can end the script element
	if err != nil {
		return nil, err
	}
	return bytes.Replace(html, mainScript, fmt.Appendf(nil, recordedScripts, recorded, imports), 1), nil
}
