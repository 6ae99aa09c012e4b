// Package tools holds the scripts of the Makefile, and the test that they survive a checkout.
package tools

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
)

// Git for Windows sets core.autocrlf. A shell cannot read a script with CRLF,
// and embedded files and tests' expectations would differ between systems.
func TestACheckoutWithAutoCRLFKeepsItsLineEnds(t *testing.T) {
	err := exec.Command("git", "ls-files", "--error-unmatch", "compile.sh").Run()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("line ends are not tested; this is no Git checkout")
	}
	folder := t.TempDir()
	prefix := "--prefix=" + filepath.ToSlash(folder) + "/"
	Check(t, exec.Command("git", "-C", "..", "-c", "core.autocrlf=true", "checkout-index", "--all", prefix).Run())

	checkout := os.DirFS(folder)
	Contains(t, string(Must(fs.ReadFile(checkout, "tools/compile.sh"))(t)), "#!/bin/sh\n")
	Check(t, fs.WalkDir(checkout, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := Must(fs.ReadFile(checkout, path))(t)
		isText := !bytes.Contains(content, []byte{0})
		Equal(t, path+" has CRLF", isText && bytes.Contains(content, []byte("\r\n")), false)
		return nil
	}))
}
