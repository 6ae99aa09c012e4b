package docs

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/bonuslab/internal/testbuild"
	. "example.com/bonuslab/shared/pgtest"
)

func TestEachTutorialLeadsFromTheGeneratorToItsExample(t *testing.T) {
	t.Parallel()
	generator := filepath.Join(testbuild.Programs(t, "../tools/newservice"), "newservice")

	tutorials := map[string]string{"giftcards": "tutorial.md", "referrals": "../examples/referrals/README.md"}
	for name, page := range tutorials {
		project := t.TempDir()
		write(t, filepath.Join(project, "go.mod"), read(t, "../go.mod"))
		generate := exec.Command(generator, name)
		generate.Dir = project
		Check(t, generate.Run())
		follow(t, read(t, page), project)

		example := filepath.Join("../examples", name)
		wantMain := strings.Replace(read(t, filepath.Join(example, "main.go")), "/examples/"+name, "", 1)
		Equal(t, "main.go", read(t, filepath.Join(project, "cmd", name, "main.go")), wantMain)
		got, want := files(t, filepath.Join(project, name)), files(t, filepath.Join(example, name))
		Equal(t, "the files", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		for file := range want {
			Equal(t, file, got[file], want[file])
		}
	}
}

// step is the name of a file, a block for the file that was named last, or an rm or a cp.
var step = regexp.MustCompile("(?ms)^`(\\w+/\\S+)`:$|^```(go|sql|diff)\n(.*?)^```|" +
	"^rm (\\S+)$|^cp (?:-r )?(\\S+) (\\S+)$")

func follow(t *testing.T, page, project string) {
	var file string
	for _, s := range step.FindAllStringSubmatch(page, -1) {
		switch name, kind, block, removed, from, into := s[1], s[2], s[3], s[4], s[5], s[6]; {
		case name != "":
			file = filepath.Join(project, name)
		case removed != "":
			Check(t, os.Remove(filepath.Join(project, removed)))
		case from != "":
			for below, content := range files(t, filepath.Join("..", from)) {
				write(t, filepath.Join(project, into, filepath.Base(from), below), content)
			}
		case kind == "diff":
			write(t, file, patch(t, read(t, file), block))
		default:
			write(t, file, block)
		}
	}
}

// files has the content of each file at or below a path, by its name from there.
func files(t *testing.T, root string) map[string]string {
	all := map[string]string{}
	Check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[Must(filepath.Rel(root, path))(t)] = read(t, path)
		}
		return err
	}))
	return all
}

func write(t *testing.T, file, content string) {
	Check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	Check(t, os.WriteFile(file, []byte(content), 0o644))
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
