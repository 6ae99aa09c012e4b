package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

// step is the name of a file, or a block for the file that was named last.
var step = regexp.MustCompile("(?ms)^`(referrals/\\S+)`:$|^```(go|sql|diff)\n(.*?)^```")

func TestTheTutorialLeadsFromTheGeneratorToThisCode(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	generator := filepath.Join(scratch, "newservice.exe")
	Check(t, exec.Command("go", "build", "-o", generator, "../../tools/newservice").Run())
	Check(t, os.WriteFile(filepath.Join(scratch, "go.mod"), Must(os.ReadFile("../../go.mod"))(t), 0o644))
	generate := exec.Command(generator, "referrals")
	generate.Dir = scratch
	Check(t, generate.Run())

	read := func(path ...string) string { return string(Must(os.ReadFile(filepath.Join(path...)))(t)) }
	var file string
	for _, s := range step.FindAllStringSubmatch(read("../../docs/tutorial.md"), -1) {
		switch name, kind, block := s[1], s[2], s[3]; {
		case name != "":
			file = filepath.Join(scratch, name)
		case kind == "diff":
			Check(t, os.WriteFile(file, []byte(patch(t, read(file), block)), 0o644))
		default:
			Check(t, os.WriteFile(file, []byte(block), 0o644))
		}
	}

	wantMain := strings.Replace(read("main.go"), "/examples/referrals", "", 1)
	Equal(t, "main.go", read(scratch, "cmd/referrals/main.go"), wantMain)
	Check(t, filepath.WalkDir("referrals", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, "_test.go") {
			Equal(t, path, read(scratch, path), read(path))
		}
		return err
	}))
}

func patch(t *testing.T, content, diff string) string {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	Equal(t, "places for\n"+diff, strings.Count(content, before), 1)
	return strings.Replace(content, before, after, 1)
}
