package project

import (
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`]\(([^)\s]+)|(?:src|href)="([^"]+)"`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
	indentation = regexp.MustCompile(`(?m)^[ \t]+`)
	program     = regexp.MustCompile(`(?m)^package main$`)
)

// pages returns the manual: the README and the pages in docs.
func pages(t *testing.T) map[string]string {
	found := files(t, ".md")
	for name, text := range found {
		found[name] = strings.ReplaceAll(text, "\r\n", "\n")
		if name != "README.md" && path.Dir(name) != "docs" {
			delete(found, name)
		}
	}
	return found
}

// unindented starts each line with a newline and nothing else, so that an excerpt matches whole lines.
func unindented(code string) string {
	return "\n" + indentation.ReplaceAllString(strings.ReplaceAll(code, "\r\n", "\n"), "")
}

func TestGoInTheDocsCompiles(t *testing.T) {
	var compiled strings.Builder
	for name, text := range files(t, ".go") {
		if !strings.Contains(name, "testdata/") && !strings.Contains(text, "//go:build") {
			compiled.WriteString(unindented(text) + "\x00")
		}
	}
	for name, text := range pages(t) {
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			switch language, code := block[1], block[2]; {
			case language != "go" || strings.Contains(compiled.String(), unindented(code)):
			case program.MatchString(code):
				compile(t, name, code)
			default:
				t.Errorf("%s: this is neither a program nor an excerpt of a .go file; put it in an Example:\n%s", name, code)
			}
		}
	}
}

// compile builds a program against this module, without linking it.
func compile(t *testing.T, page, code string) {
	file := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(file, []byte(code), 0o644))
	out, err := exec.CommandContext(t.Context(), "go", "list", "-export", file).CombinedOutput()
	assert.NoError(t, err, "a program in %s: %s", page, out)
}

func TestLinksInTheDocsResolve(t *testing.T) {
	manual := pages(t)
	for name, text := range manual {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(text, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			to, err := url.Parse(match[1] + match[2])
			require.NoError(t, err, name)
			if to.IsAbs() {
				continue
			}
			target := name
			if to.Path != "" {
				target = path.Join(path.Dir(name), to.Path)
			}
			_, err = fs.Stat(root, target)
			assert.NoError(t, err, "%s links to %s", name, to)
			if page, isPage := manual[target]; isPage && to.Fragment != "" {
				assert.Contains(t, anchors(page), to.Fragment, "%s links to %s", name, to)
			}
		}
	}
}

// anchors returns the fragments that lead to a page's headings.
func anchors(page string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}
