package sinks_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/columnar"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/sinks"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

const killedRows = 50_000

// killRepeatedly kills a job five times, each soon after its progress has grown, then drains it. It
// returns what all the runs printed.
func killRepeatedly(t *testing.T, sink, to string, progress func(*clustertest.Process) int) (printed string) {
	binary, checkpoint := clustertest.Build(t, "sinks/testdata/numbers"), t.TempDir()
	start := func(flags ...string) *clustertest.Process {
		return clustertest.Run(t, exec.Command(binary, append(flags, "--sink", sink, "--to", to, "--ui", "off",
			"--count", strconv.Itoa(killedRows), "--checkpoint", checkpoint, "--interval", "5ms")...))
	}
	for range 5 {
		job := start()
		for range 3 {
			before := progress(job)
			clustertest.Await(t, "more output", func() bool { return progress(job) > before })
		}
		job.Kill()
		job.Fails()
		printed += job.Stdout()[:strings.LastIndexByte(job.Stdout(), '\n')+1]
	}
	return printed + start("--drain").Succeeds()
}

func printedBytes(job *clustertest.Process) int { return len(job.Stdout()) }

func numbersIn(text string) (numbers []int) {
	for _, digits := range regexp.MustCompile(`\d+`).FindAllString(text, -1) {
		n, _ := strconv.Atoi(digits)
		numbers = append(numbers, n)
	}
	return numbers
}

func requireEachOnce(t *testing.T, numbers []int) {
	t.Helper()
	require.Equal(t, killedRows, len(numbers))
	for i, n := range slices.Sorted(slices.Values(numbers)) {
		require.Equal(t, i, n)
	}
}

func TestFilesHoldEachRowOnceAfterKills(t *testing.T) {
	readText := func(content []byte) []int { return numbersIn(string(content)) }
	readParquet := func(content []byte) (numbers []int) {
		type row struct{ N int }
		assert.NoError(t, columnar.Parquet[row]().Scan(bytes.NewReader(content), func(rows []row, _ []formats.BadRecord) error {
			for _, r := range rows {
				numbers = append(numbers, r.N)
			}
			return nil
		}))
		return numbers
	}
	for _, c := range []struct {
		sink, pattern string
		read          func([]byte) []int
	}{
		{"jsonl", "*.jsonl", readText},
		{"csv", "parity=?/*.csv", readText},
		{"parquet", "*.parquet", readParquet},
	} {
		t.Run(c.sink, func(t *testing.T) {
			dir := t.TempDir()
			published := func() []string {
				paths, err := filepath.Glob(filepath.Join(dir, c.pattern))
				require.NoError(t, err)
				return paths
			}
			killRepeatedly(t, c.sink, dir, func(*clustertest.Process) int { return len(published()) })
			var numbers []int
			for _, path := range published() {
				content, err := os.ReadFile(path)
				require.NoError(t, err)
				inFile := c.read(content)
				require.NotEmpty(t, inFile)
				numbers = append(numbers, inFile...)
			}
			requireEachOnce(t, numbers)
			all, _ := filesIn(t, dir)
			require.Len(t, all, len(published()), "no draft is left")
		})
	}
}

// requireEachKeyedOnce takes lines of a key and a number. A repeat must have the same key.
func requireEachKeyedOnce(t *testing.T, lines string) {
	t.Helper()
	byKey := map[string]int{}
	for line := range strings.Lines(lines) {
		key, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, err := strconv.Atoi(text)
		require.NoError(t, err)
		if earlier, repeated := byKey[key]; repeated {
			require.Equal(t, earlier, n)
		}
		byKey[key] = n
	}
	requireEachOnce(t, slices.Collect(maps.Values(byKey)))
}

func TestFuncGetsEachRowUnderOneKeyAfterKills(t *testing.T) {
	requireEachKeyedOnce(t, killRepeatedly(t, "func", "", printedBytes))
}

func TestWebhookGetsEachRowUnderOneKeyAfterKills(t *testing.T) {
	var mu sync.Mutex
	var lines strings.Builder
	url := serve(t, func(_ *http.Request, body string) int {
		var rows []sinks.Item[struct{ N int }]
		if json.Unmarshal([]byte(body), &rows) != nil {
			return http.StatusInternalServerError
		}
		mu.Lock()
		defer mu.Unlock()
		for _, keyed := range rows {
			fmt.Fprintln(&lines, keyed.Key, keyed.Row.N)
		}
		return http.StatusOK
	})
	received := func() string {
		mu.Lock()
		defer mu.Unlock()
		return lines.String()
	}
	killRepeatedly(t, "webhook", url, func(*clustertest.Process) int { return len(received()) })
	requireEachKeyedOnce(t, received())
}

func TestConsoleLosesNoRowToKills(t *testing.T) {
	numbers := numbersIn(killRepeatedly(t, "console", "", printedBytes))
	slices.Sort(numbers)
	requireEachOnce(t, slices.Compact(numbers))
}

// listen reads each connection to a new address, until the test ends.
func listen(t testing.TB, read func(io.Reader)) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				read(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// A peer that stays up gets all that the kernel took, so only a broken connection can lose rows.
func TestSocketLosesNoRowToKills(t *testing.T) {
	var mu sync.Mutex
	seen := map[int]bool{}
	addr := listen(t, func(conn io.Reader) {
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			var row struct{ N int }
			if json.Unmarshal(lines.Bytes(), &row) == nil { // a kill may cut a line short
				mu.Lock()
				seen[row.N] = true
				mu.Unlock()
			}
		}
	})
	received := func(*clustertest.Process) int {
		mu.Lock()
		defer mu.Unlock()
		return len(seen)
	}
	killRepeatedly(t, "socket", addr, received)
	clustertest.Await(t, "every row", func() bool { return received(nil) == killedRows })
}
