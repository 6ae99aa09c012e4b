package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/bonuslab/shared/pgtest"
)

var (
	fenced      = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^):#, ]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w\- ]`)
)

func TestEveryLinkLeadsToAFileAndItsHeading(t *testing.T) {
	t.Parallel()
	isWhole := exists("../workshop") // a team may delete that and more, and keep the manual
	var links int
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			links++
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			switch there := exists(target); {
			case !there && isWhole:
				t.Errorf("%s links to %s, which is not there", page, match[1])
			case there && anchor != "" && !slices.Contains(anchors(t, target), anchor):
				t.Errorf("%s links to #%s, and %s has no such heading", page, anchor, target)
			}
		}
	}
	pgtest.Equal(t, "links were found", links > 0, true)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// pages are the project's Markdown files.
func pages(t *testing.T) []string {
	all := glob(t, "*.md", "../*.md")
	for _, folder := range glob(t, "../cmd", "../examples", "../workshop") {
		pgtest.Check(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".md" {
				all = append(all, path)
			}
			return err
		}))
	}
	return all
}

func prose(t *testing.T, page string) string { return fenced.ReplaceAllString(read(t, page), "") }

// anchors spells a page's headings as GitHub does in a link.
func anchors(t *testing.T, page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		plain := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(plain, " ", "-"))
	}
	return all
}
