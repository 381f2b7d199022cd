//go:build unix

package scalingtest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/election"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/sinks"
)

// The backlog job keeps running sums, and holds up the batch that ends at heldAt until its gate is open.
const (
	backlogBatch, backlogRows, backlogKeys = 100, 8 * backlogBatch, 10
	heldAt                                 = 4 * backlogBatch

	holding, readingAhead = "holding the batch", "reading ahead"

	// noProbes is an interval so long that no batch is a probe, which would get no head start.
	noProbes = time.Hour
)

func init() {
	jobs["backlog"] = func() {
		driver.Main("backlog", func(job *dstream.Job, cfg struct{ Output, Gate string }) error {
			backlogJob(job, cfg.Output, gate{cfg.Gate, func(news string) { fmt.Println(news) }})
			return nil
		})
	}
}

func backlogJob(job *dstream.Job, output string, g gate) {
	numbers := dstream.Read(job, dstream.FromReplayable[int64, int64, int64](backlogSource{g}))
	keyed := dstream.Map(numbers, func(i int64) dstream.Pair[int64, [2]int64] { return dstream.KV(i%backlogKeys, [2]int64{1, i}) })
	sums := dstream.RunningReduceByKey(keyed, func(a, b [2]int64) [2]int64 { return [2]int64{a[0] + b[0], a[1] + b[1]} })
	dstream.TryMap(sums.Named("sums"), func(ctx context.Context, p dstream.Pair[int64, [2]int64]) (total, error) {
		if p.Key == 0 && p.Value[0] == heldAt/backlogKeys {
			g.say(holding)
			for !g.isOpen() && ctx.Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
		}
		return total{Key: p.Key, Count: p.Value[0], Sum: p.Value[1]}, ctx.Err()
	}).WriteTo(sinks.JSONLines[total](output).RollAge(time.Millisecond))
}

// A gate is open once a file is at its path. The tasks that it holds up say so.
type gate struct {
	path string
	say  func(string)
}

func (g gate) open(t *testing.T) { require.NoError(t, os.WriteFile(g.path, nil, 0o600)) }

func (g gate) isOpen() bool {
	_, err := os.Stat(g.path)
	return err == nil
}

// A backlogSource begins once there are two slots, and gives each half of every batch. A read past
// heldAt that starts while the gate is shut can only be an early one, and lasts until it is dropped.
type backlogSource struct{ gate gate }

func (backlogSource) Info() dstream.SourceInfo { return dstream.SourceInfo{Name: "numbers"} }

func (backlogSource) Plan(_ context.Context, at *dstream.Positions[int64], limits dstream.Limits) (offer dstream.Offer[int64], _ error) {
	next, _ := at.Get("0")
	if next == 0 && limits.Tasks < 2 {
		return offer, nil
	}
	for end := min(next+backlogBatch, backlogRows); next < end; next += backlogBatch / 2 {
		offer.Splits = append(offer.Splits, dstream.Split[int64]{Partition: "0", Range: next, Bytes: limits.Bytes / 2})
	}
	at.Set("0", next)
	offer.Lag, offer.Ended = map[string]int64{"0": backlogRows - next}, next == backlogRows
	return offer, nil
}

func (s backlogSource) Read(ctx context.Context, from int64, out dstream.Emitter[int64]) error {
	rows := make([]int64, backlogBatch/2)
	for i := range rows {
		rows[i] = from + int64(i)
	}
	if from >= heldAt && !s.gate.isOpen() {
		s.gate.say(readingAhead)
		<-ctx.Done()
		return ctx.Err()
	}
	return out.Emit(rows)
}

func TestOutputIsExactlyOnceIfTheDriverStopsDuringAHeadStart(t *testing.T) {
	t.Parallel()
	var said tray[string]
	out, g := t.TempDir(), gate{filepath.Join(t.TempDir(), "open"), said.add}
	f := newFleet(t, func(job *dstream.Job, _ int) { backlogJob(job, out, g) })
	f.settings.Finish, f.settings.Interval = true, driver.Interval(noProbes)
	defer g.open(t)
	first := f.start()
	next := f.start(first)
	awaitHeadStart(t, func() string { return strings.Join(said.all(), "\n") })

	first.cancel()
	g.open(t)
	require.NoError(t, first.Wait())
	require.NoError(t, next.Wait())
	requireEachTotalOnce(t, out)
}

func TestOutputIsExactlyOnceIfTheDriverDiesDuringAHeadStart(t *testing.T) {
	t.Parallel()
	out, checkpoint, g := t.TempDir(), t.TempDir(), gate{path: filepath.Join(t.TempDir(), "open")}
	run := func(flags ...string) *clustertest.Process {
		cmd := jobCommand(t, self(t), append(flags, "--slots", "1")...)
		cmd.Env = append(cmd.Env, asJob+"=backlog")
		return clustertest.Run(t, cmd)
	}
	first := run("--bind", "127.0.0.1:0", "--checkpoint", checkpoint, "--output", out, "--gate", g.path, "--finish", "--interval", noProbes.String())
	next := run("--join", first.AwaitOutput(joinsWith)[1])
	awaitHeadStart(t, func() string { return first.Stdout() + next.Stdout() })

	first.Kill()
	first.Wait()
	g.open(t)
	endLease(t, checkpoint)
	next.Succeeds()
	require.Contains(t, next.Stderr(), drives)
	requireEachTotalOnce(t, out)
}

// awaitHeadStart waits until the batch is held, and a task of the next has begun.
func awaitHeadStart(t *testing.T, said func() string) {
	clustertest.Await(t, "a head start", func() bool { return strings.Contains(said(), holding) && strings.Contains(said(), readingAhead) })
}

// endLease saves waiting for the lease of a dead driver to run out.
func endLease(t *testing.T, checkpoint string) {
	s, err := store.Open(t.Context(), checkpoint)
	require.NoError(t, err)
	defer s.Close()
	term, err := election.Read(t.Context(), s)
	require.NoError(t, err)
	_, err = term.Next(t.Context(), s, "")
	require.NoError(t, err)
}

// requireEachTotalOnce checks that a folder has the total of each key after each batch, and no more.
func requireEachTotalOnce(t *testing.T, dir string) {
	var want, got []total
	for count := int64(backlogBatch / backlogKeys); count <= backlogRows/backlogKeys; count += backlogBatch / backlogKeys {
		for key := range int64(backlogKeys) {
			want = append(want, total{Key: key, Count: count, Sum: count*key + backlogKeys*count*(count-1)/2})
		}
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "[^.]*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			var row total
			require.NoError(t, json.Unmarshal([]byte(line), &row))
			got = append(got, row)
		}
	}
	require.ElementsMatch(t, want, got)
}
