//go:build unix

// Package chaos_test runs a job in real processes, and kills, freezes, cuts off and upgrades them.
package chaos_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

const ledgerJob = "internal/chaos/testdata/ledger"

// A ledger is the input and output of the job of that name. Its rows are the numbers from 0 on.
type ledger struct {
	*clustertest.Cluster
	t          testing.TB
	dir        string
	checkpoint string
	next       atomic.Int64

	read map[string]bool // the files of rows
	rows []int64
}

type tally struct{ Count, Sum int64 }

func newLedger(t testing.TB, nodes int) *ledger {
	l := &ledger{Cluster: clustertest.Start(t, nodes), t: t, dir: t.TempDir(), read: map[string]bool{}}
	l.checkpoint = filepath.Join(l.dir, "checkpoint")
	require.NoError(t, os.Mkdir(filepath.Join(l.dir, "in"), 0o700))
	return l
}

func (l *ledger) flags(more ...string) []string {
	return append([]string{"--dir", l.dir, "--checkpoint", l.checkpoint, "--interval", "100ms", "--ui", "off"}, more...)
}

// alone starts the job as a process of its own.
func (l *ledger) alone(flags ...string) *clustertest.Process {
	return clustertest.Run(l.t, l.Command(clustertest.Build(l.t, ledgerJob), l.flags(flags...)...))
}

// tool runs a command of weir that needs no cluster.
func (l *ledger) tool(args ...string) *clustertest.Process {
	return clustertest.Run(l.t, l.Command(clustertest.Build(l.t, "cmd/weir"), args...))
}

// take returns n new rows as lines, and the first of them.
func (l *ledger) take(n int64) (lines string, first int64) {
	var text []byte
	first = l.next.Add(n) - n
	for id := first; id < first+n; id++ {
		text = append(strconv.AppendInt(text, id, 10), '\n')
	}
	return string(text), first
}

// drop moves a file of new rows into the input folder.
func (l *ledger) drop(n int64) error {
	lines, first := l.take(n)
	draft := filepath.Join(l.dir, fmt.Sprint(first))
	if err := os.WriteFile(draft, []byte(lines), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(l.dir, "in", fmt.Sprint(first)))
}

// post sends new rows to each of the addresses in turn, until one acknowledges them.
func (l *ledger) post(n int64, addrs []string) {
	lines, first := l.take(n)
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for i, start := 0, time.Now(); l.t.Context().Err() == nil; i++ {
		if time.Since(start) > 2*clustertest.Patience {
			l.t.Error("no receiver acknowledges rows")
			return
		}
		request, _ := http.NewRequestWithContext(l.t.Context(), http.MethodPost, "http://"+addrs[i%len(addrs)], strings.NewReader(lines))
		request.Header.Set("Authorization", "Bearer only-for-the-tests")
		request.Header.Set("Idempotency-Key", fmt.Sprint(first))
		if response, err := client.Do(request); err == nil {
			_ = response.Body.Close()
			if response.StatusCode/100 == 2 {
				return
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func freeAddr(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// eachLine decodes the lines of the published files in a folder that are not in seen, in order.
func eachLine[T any](l *ledger, folder string, seen map[string]bool, visit func(T)) {
	files, _ := os.ReadDir(filepath.Join(l.dir, folder)) // it may not exist yet
	for _, file := range files {
		if seen[file.Name()] || strings.HasPrefix(file.Name(), ".") {
			continue
		}
		seen[file.Name()] = true
		data, err := os.ReadFile(filepath.Join(l.dir, folder, file.Name()))
		require.NoError(l.t, err)
		for line := range strings.Lines(string(data)) {
			var value T
			require.NoError(l.t, json.Unmarshal([]byte(line), &value))
			visit(value)
		}
	}
}

func (l *ledger) written() int64 {
	eachLine(l, "rows", l.read, func(id int64) { l.rows = append(l.rows, id) })
	return int64(len(l.rows))
}

// flow drops a file, and waits until the job has written as many rows as it had been given by then.
func (l *ledger) flow(n int64) {
	l.t.Helper()
	require.NoError(l.t, l.drop(n))
	target := l.next.Load()
	clustertest.Await(l.t, fmt.Sprint(target, " rows"), func() bool { return l.written() >= target })
}

type entry struct {
	Key   int64
	Value tally
}

// state returns the totals that the checkpoint holds.
func (l *ledger) state() map[int64]tally {
	totals := map[int64]tally{}
	for line := range strings.Lines(l.tool("inspect", "--verify", "--dump", "totals", l.checkpoint).Succeeds()) {
		var e entry
		require.NoError(l.t, json.Unmarshal([]byte(line), &e))
		totals[e.Key] = e.Value
	}
	return totals
}

// check requires of a job that has stopped that it wrote and counted each row exactly once.
func (l *ledger) check() {
	l.t.Helper()
	require.Equal(l.t, l.next.Load(), l.written())
	want, published := map[int64]tally{}, map[int64]tally{}
	for i, id := range slices.Sorted(slices.Values(l.rows)) {
		require.EqualValues(l.t, i, id, "a row is missing or doubled")
		want[id%100] = tally{want[id%100].Count + 1, want[id%100].Sum + id}
	}
	eachLine(l, "totals", map[string]bool{}, func(e entry) {
		require.Greater(l.t, e.Value.Count, published[e.Key].Count, "a total was published twice")
		published[e.Key] = e.Value
	})
	require.True(l.t, maps.Equal(want, published), "published %v", published)
	require.Equal(l.t, want, l.state())
}
