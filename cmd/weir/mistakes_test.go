//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/secret"
)

func TestMistakesGetOneLineWithTheCure(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 2)
	gone := c.Nodes[1]
	gone.Terminate()
	gone.Wait()
	require.NoError(t, os.WriteFile(filepath.Join(c.Dir, "notes.txt"), []byte("text"), 0o600))
	words := strings.NewReplacer("LIVE", c.Nodes[0].Addr, "GONE", gone.Addr, "DIR", c.Nodes[0].Dir, "JOB", clustertest.Build(t, fakeJob))
	stranger := secret.New().Env()

	for _, mistake := range []struct{ command, env, cure string }{
		{"executor", "", "give --bind HOST:PORT"},
		{"executor --bind 7400", "", "write HOST:PORT"},
		{"executor --bind LIVE", "", "address already in use; choose a free"},
		{"executor --bind 127.0.0.1:0 --dir DIR", "", "another executor uses"},
		{"executor --bind 127.0.0.1:0 --slots -1", "", "give --slots 1 or more"},
		{"executor --bind 127.0.0.1:0 --advertise 0.0.0.0", "", "that other machines can dial"},
		{"executor --bind 127.0.0.1:0 --join LIVE", stranger, "set WEIR_SECRET to the same value"},
		{"executor --bind 127.0.0.1:0", "WEIR_SECRET=hunter2", "too weak"},
		{"submit --join LIVE JOB", stranger, "set WEIR_SECRET to the same value"},
		{"submit --join LIVE", "", "missing PACKAGE or BINARY"},
		{"submit --join LIVE JOB --drain", "", "flags go after --"},
		{"submit --join LIVE ./absent", "", "no such file"},
		{"submit --join LIVE notes.txt", "", "submit a job's Go binary"},
		{"submit --join LIVE --name ../up JOB", "", "cannot name an app"},
		{"submit --join LIVE --detach JOB", "", "add -- --checkpoint"},
		{"submit --join LIVE --detach JOB -- --config absent.yaml", "", "must name a readable file"},
		{"nodes", "", "give --join HOST:PORT"},
		{"nodes --join GONE", "", "connection refused; give --join the address of a running"},
		{"stop absent", "WEIR_CLUSTER=LIVE", "`weir ps` lists them"},
		{"logs --join LIVE absent", "", "`weir ps` lists them"},
	} {
		args := strings.Fields(mistake.command)
		for i := range args {
			args[i] = words.Replace(args[i])
		}
		cmd := c.Command(clustertest.Build(t, "cmd/weir"), args...)
		if mistake.env != "" {
			cmd.Env = append(cmd.Env, words.Replace(mistake.env))
		}
		stderr := clustertest.Run(t, cmd).Fails()
		require.Contains(t, stderr, mistake.cure, mistake.command)
		require.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
	}
	c.AwaitMembership()
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range rootCommand().Commands() {
		require.Contains(t, cmd.Example, "weir "+cmd.Name())
	}
}
