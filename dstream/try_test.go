package dstream_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/streamtest"
)

var settingAside = streamtest.Settings(func(s *driver.Settings) { s.OnError = "set-aside" })

func parseInt(_ context.Context, text string) (int, error) { return strconv.Atoi(text) }

func TestErrorStopsTheJobAndAMendedOneLosesNothing(t *testing.T) {
	var err error
	b := newBed(t, func(s texts) ints { return dstream.TryMap(s, parseInt).Named("parse") }, streamtest.Catch(&err))
	require.Empty(t, b.feed("1", "two", "3"))
	require.ErrorContains(t, err, `TryMap "parse" at dstream/try_test.go`)
	require.ErrorContains(t, err, `parsing "two"`)

	b.Restart(settingAside)
	require.Equal(t, []int{1, 3}, b.feed())
	letters := b.DeadLetters()
	require.Len(t, letters, 1)
	require.Equal(t, "parse", letters[0].Origin)
	require.Equal(t, "in in batch 1", letters[0].Position)
	require.Equal(t, "two", string(letters[0].Raw))
	require.Contains(t, letters[0].Error, "invalid syntax")
}

func TestOperatorsPolicyBeatsTheJobs(t *testing.T) {
	var err error
	newBed(t, func(s texts) ints { return dstream.TryMap(s, parseInt).OnError(dstream.FailJob) }, settingAside, streamtest.Catch(&err)).feed("x")
	require.ErrorContains(t, err, "invalid syntax")
}

func TestRowThatIsSetAsideGivesNoOutput(t *testing.T) {
	b := newBed(t, func(s texts) ints {
		return dstream.TryFlatMap(s, func(ctx context.Context, text string) ([]int, error) {
			n, err := parseInt(ctx, text)
			return []int{n, 6 / (n - 1)}, err
		}).OnError(dstream.SetAside)
	})
	require.Equal(t, []int{3, 3}, b.feed("x", "1", "3"))
	require.Len(t, b.DeadLetters(), 2)
}

func TestRetriesInflateNeitherCountersNorDeadLetters(t *testing.T) {
	b := newBed(t, func(s texts) ints {
		return failOnce(dstream.TryMap(s, func(ctx context.Context, text string) (int, error) {
			dstream.Counter("seen").Add(ctx, 1)
			return parseInt(ctx, text)
		}), 2)
	}, settingAside)
	for run := range 2 {
		require.Equal(t, []int{1, 2}, b.feed("x", "1", "2"))
		b.Crash()
		require.EqualValues(t, 3*(run+1), b.Counter("seen"))
		require.Len(t, b.DeadLetters(), run+1)
	}
}

func TestMapAsyncBoundsItsCallsAndKeepsTheOrder(t *testing.T) {
	const limit, last = 4, 500
	var running, most atomic.Int64
	full, overtaken := make(chan struct{}), make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	b := newBed(t, func(s ints) ints {
		return dstream.MapAsync(s, dstream.AsyncSpec{Concurrency: limit}, func(_ context.Context, n int) (int, error) {
			defer running.Add(-1)
			if now := running.Add(1); now > limit {
				most.Store(now)
			} else if now == limit {
				fill()
			}
			switch <-full; n {
			case 0:
				<-overtaken
			case last:
				close(overtaken)
			}
			return n, nil
		})
	})
	require.Equal(t, upTo(3000), b.feed(upTo(3000)...))
	require.Zero(t, most.Load())
}

func TestMapAsyncRetriesAndThenFollowsThePolicy(t *testing.T) {
	attempts := map[string]*atomic.Int64{"flaky": {}, "down": {}, "bad": {}, "slow": {}}
	b := newBed(t, func(s texts) texts {
		limits := dstream.AsyncSpec{Attempts: 3, Timeout: time.Millisecond, Backoff: time.Microsecond}
		return dstream.MapAsync(s, limits, func(ctx context.Context, row string) (string, error) {
			switch n := attempts[row].Add(1); {
			case row == "flaky" && n == 2:
				return row, nil
			case row == "bad":
				return "", dstream.Permanent(errors.New("refused"))
			case row == "slow":
				<-ctx.Done()
				return "", ctx.Err()
			}
			return "", errors.New("unavailable")
		}).OnError(dstream.SetAside)
	})
	require.Equal(t, []string{"flaky"}, b.feed("down", "flaky", "bad", "slow"))
	require.Equal(t, []string{"down: unavailable", "bad: refused", "slow: context deadline exceeded"},
		mapRows(b.DeadLetters(), func(l dstream.DeadLetter) string { return string(l.Raw) + ": " + l.Error }))
	for row, want := range map[string]int64{"flaky": 2, "down": 3, "bad": 1, "slow": 3} {
		require.Equal(t, want, attempts[row].Load(), row)
	}
}

func TestMapAsyncCancelsItsCallsWhenOneFails(t *testing.T) {
	var err error
	newBed(t, func(s ints) ints {
		return dstream.MapAsync(s, dstream.AsyncSpec{Timeout: time.Hour}, func(ctx context.Context, n int) (int, error) {
			if n > 0 {
				<-ctx.Done()
			}
			return 0, dstream.Permanent(errors.New("refused"))
		})
	}, streamtest.Catch(&err)).feed(upTo(5)...)
	require.ErrorContains(t, err, "refused")
}

func TestFallibleMapsKeepEventTimes(t *testing.T) {
	b := newBed(t, func(s texts) dstream.DStream[int64] {
		timed := dstream.WithEventTime(s, dstream.MaxDelay(0), func(text string) time.Time { return time.Unix(int64(len(text)), 0) })
		numbers := dstream.MapAsync(timed, dstream.AsyncSpec{Attempts: 1}, parseInt)
		keyed := dstream.TryMap(numbers, func(_ context.Context, n int) (item, error) { return dstream.KV("all", 6/n), nil })
		return dstream.Map(dstream.CountPerWindow(keyed, dstream.Tumbling(time.Second)), func(w dstream.Windowed[string, int64]) int64 {
			return 10*w.Start.Unix() + w.Value
		})
	}, settingAside)
	b.feed("x", "1", "00", "11", "22", "333")
	b.Finish()
	require.Equal(t, []int64{11, 22, 31}, b.out.Rows())
}

func TestClientIsOpenedAndClosedOnceInEachWorker(t *testing.T) {
	var tries, closed atomic.Int64
	client := dstream.Client[int]{
		Open: func(context.Context) (int, error) {
			if tries.Add(1) == 1 {
				return 0, errors.New("not yet")
			}
			return 10, nil
		},
		Close: func(int) error {
			closed.Add(1)
			return nil
		},
	}
	b := newBed(t, func(s ints) ints {
		return dstream.MapAsyncWith(s, client, dstream.AsyncSpec{}, func(_ context.Context, factor, n int) (int, error) { return factor * n, nil })
	}, streamtest.Executors(2), streamtest.Partitions(2), settingAside)
	for range 3 {
		require.ElementsMatch(t, []int{0, 10, 20, 30}, b.feed(upTo(4)...))
	}
	require.Zero(t, closed.Load())
	b.Close()
	require.Equal(t, []int64{3, 2}, []int64{tries.Load(), closed.Load()})
}

func TestPolicyIsRefusedWhereItWouldDoNothing(t *testing.T) {
	for want, operators := range map[string]func(ints) ints{
		"a failure in Reduce is not one row's": func(s ints) ints { return dstream.Reduce(s, dstream.Sum) },
		"a source always sets aside":           func(s ints) ints { return s },
	} {
		var err error
		newBed(t, func(s ints) ints { return operators(s).OnError(dstream.SetAside) }, streamtest.Catch(&err))
		require.ErrorContains(t, err, want)
	}
}

func TestUnnamedSourcesGoByWhatTheyRead(t *testing.T) {
	var got []string
	folder := t.TempDir()
	streamtest.Start(t, func(job *dstream.Job) error {
		job.OnBatch(func(e dstream.BatchEvent) { got = slices.Sorted(maps.Keys(e.SourceRows)) })
		for _, path := range []string{"a/app.log*", "b/app.log*", "exports/*.csv"} {
			path = filepath.Join(folder, path)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
			dstream.Read(job, receivers.TextFiles(path)).Keep()
		}
		return nil
	}).Step()
	require.Equal(t, []string{"Read-1", "app.log*", "exports/*.csv"}, got)
}
