//go:build unix

package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/clustertest"
)

var fetched = flag.Bool("fetched", false, "also test weir new with weir fetched as a module, which compiles weir again")

// offline returns a function that runs a command and gives its output. Modules come from this
// machine's cache alone, and a new module needs more of them than building weir leaves there.
func offline(t *testing.T, env ...string) func(dir string, command ...string) string {
	cached := exec.CommandContext(t.Context(), "go", "mod", "download")
	cached.Env = append(os.Environ(), "GOPROXY=off")
	if cached.Run() != nil {
		t.Skip("it needs every module to be in the cache; run go mod download")
	}
	run := func(dir string, command ...string) string {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", command, out)
		return strings.TrimSpace(string(out))
	}
	env = append(env, "GOSUMDB=off", "GOPROXY=file://"+run(".", "go", "env", "GOMODCACHE")+"/cache/download")
	return run
}

func checkStarter(t *testing.T, run func(string, ...string) string, weir string) (dir string) {
	dir = filepath.Join(t.TempDir(), "clicks")
	run(".", weir, "new", dir)
	require.Contains(t, run(dir, "go", "test", "-vet=off", "."), "ok")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "in.txt"), []byte("to be a river\nriver\n"), 0o644))
	out := run(dir, "go", "run", ".", "--config", "weir.yaml", "--input", "in.txt", "--drain", "--ui", "off")
	require.Contains(t, out, "(river, 2)")
	require.Contains(t, out, "clicks: processed 2 rows")
	return dir
}

func TestNewJobBuildsAgainstTheCheckout(t *testing.T) {
	t.Parallel()
	weir := clustertest.Build(t, "cmd/weir")
	dir := checkStarter(t, offline(t), weir)
	require.Contains(t, clustertest.Run(t, exec.Command(weir, "new", dir)).Fails(), "is in the way")
}

func TestNewJobBuildsAgainstAFetchedModule(t *testing.T) {
	if !*fetched {
		t.Skip("it compiles weir again; pass -fetched")
	}
	repo, bin, version := t.TempDir(), t.TempDir(), fmt.Sprintf("v0.0.1-test%d", time.Now().UnixNano())
	run := offline(t, "GOBIN="+bin, "GOPRIVATE="+modulePath, "GOFLAGS=-modcacherw", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repo+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+modulePath)
	git := []string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "--git-dir", repo, "--work-tree", "."}
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}, {"commit", "-qm", "Test"}, {"tag", version}} {
		run("../..", append(git[:len(git):len(git)], args...)...)
	}
	cache := run(".", "go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		downloads, _ := filepath.Glob(filepath.Join(cache, "cache/download", modulePath, "@v", version+".*"))
		for _, path := range append(downloads, filepath.Join(cache, modulePath+"@"+version)) {
			require.NoError(t, os.RemoveAll(path))
		}
	})
	run(bin, "go", "install", modulePath+"/cmd/weir@"+version)
	dir := checkStarter(t, run, filepath.Join(bin, "weir"))
	require.Equal(t, modulePath+" "+version, run(dir, "go", "list", "-m", modulePath))
}
