//go:build unix

package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/clustertest"
)

func TestRebalanceAndQueryARunningApp(t *testing.T) {
	t.Parallel()
	c, want := clustertest.Start(t, 2), corpus{}
	in, out := filepath.Join(c.Dir, "in"), filepath.Join(c.Dir, "out")
	count := func(pattern string) {
		want.add(t, in, pattern)
		clustertest.Await(t, "the counts of "+pattern, func() bool { return maps.Equal(want, published(t, out)) })
	}
	want.add(t, in, "docs/spark.md")
	job := c.Submit(wordcount, "--input", in, "--output", out, "--interval", "100ms", "--set", "log=info", "--ui", "off")
	count("rdd/rdd.go")

	rival := c.Submit(whereabouts, "--ui", "off")
	job.AwaitOutput(`share changed" executor=worker-1 slots=1 memory_shared_by=4`)
	rival.AwaitOutput("ran in")
	rival.Terminate()
	rival.Succeeds()

	c.Weir("rebalance", "wordcount", "--workers", "3", "--slots", "3", "--parallelism", "counts=7").Succeeds()
	job.AwaitOutput(`restored state" executor=worker-3`)
	job.AwaitOutput(`share changed" executor=worker-1 slots=3`)
	count("dstream/dstream.go")
	c.Weir("rebalance", "wordcount", "--workers", "1").Succeeds()
	count("driver/driver.go")
	c.AwaitWorkers("wordcount", 1)
	require.NotContains(t, job.Stderr(), "lost")

	require.Equal(t, fmt.Sprintf(`{"Key":"the","Value":%d}`+"\n", want["the"]), c.Weir("query", "wordcount", "counts", "the").Succeeds())
	listing := decode[api.StateRows](t, c.Weir("query", "wordcount", "counts", "--limit", "100000", "--json").Succeeds())
	require.Len(t, listing.Rows, len(want))
	require.Contains(t, c.Weir("query", "wordcount", "counts", "no such word").Fails(), `counts has no key "no such word"`)
	require.Contains(t, c.Weir("rebalance", "wordcount", "--parallelism", "cuonts=2").Fails(), `use one of ["counts"]`)

	job.Terminate()
	job.Succeeds()
}

func TestCommandsReachAnInstanceInLibraryMode(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 0)
	job := clustertest.Run(t, c.Command(clustertest.Build(t, wordcount), "--bind", "127.0.0.1:0", "--interval", "100ms", "--ui", "off"))
	addr := job.AwaitOutput(`--join (\S+)`)[1]
	job.AwaitOutput(`"word":"weir"`)
	weir := func(args string) *clustertest.Process {
		return clustertest.Run(t, c.Command(clustertest.Build(t, "cmd/weir"), append(strings.Fields(args), "--join", addr)...))
	}
	require.Contains(t, weir("query wordcount counts weir").Succeeds(), `{"Key":"weir","Value":`)
	weir("rebalance wordcount --parallelism counts=3").Succeeds()
	require.Contains(t, weir("rebalance wordcount --workers 3").Fails(), "start or stop instances")
	require.Equal(t, "wordcount stopped\n", weir("stop wordcount").Succeeds())
	job.Succeeds()
}
