package checkpoint_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/store"
)

var exhaustive = flag.Bool("exhaustive", false, "try every fault with every commit policy, and every pair of crashes")

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

var policies = map[string]option{
	"every batch": func(*launch) {},
	"spaced":      func(l *launch) { l.Commit.Every = 2 * time.Second },
	"at the end":  func(l *launch) { l.Commit.AtEnd = true },
}

// eachPoint calls try with 0, 1, 2 and so on until the fault is not reached. The default policy
// gets every stride-th point and the others fewer, unless the test is exhaustive.
func eachPoint(t *testing.T, stride int, try func(t *testing.T, n int, policy option) (reached bool)) {
	for _, name := range slices.Sorted(maps.Keys(policies)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			step := stride
			if *exhaustive {
				step = 1
			} else if name != "every batch" {
				step = 2*stride + 1
			}
			n := 0
			for try(t, n, policies[name]) {
				n += step
			}
			require.Greater(t, n, 20, "too few points were tried")
			t.Log(n, "points")
		})
	}
}

// failFrom fails the n-th operation that is chosen, and all later ones. It reports whether it has begun.
func failFrom(m *store.Memory, n int, err error, chosen func(store.Op) bool) (reached *atomic.Bool) {
	reached, fail := new(atomic.Bool), store.FailFrom(n, err)
	m.SetHook(func(op store.Op, name string) error {
		if chosen(op) && fail(op, name) != nil {
			reached.Store(true)
			return err
		}
		return nil
	})
	return reached
}

// crashAt runs the job until the power fails at its n-th operation on the store. It returns what is
// left, and whether the job came that far.
func (w *world) crashAt(m *store.Memory, n, steps int, options ...option) (_ *store.Memory, reached bool, err error) {
	crashed := failFrom(m, n, errPowerCut, func(store.Op) bool { return true })
	err = w.live(m, steps, options...)
	if crashed.Load() {
		err = nil
	}
	return m.Crash(), crashed.Load(), err
}

// No retry is waited for in a process that is dead.
var errPowerCut = fault.Permanent(store.ErrCrashed)

// crashTwice crashes the job at one operation, and its recovery at another.
func crashTwice(m *store.Memory, first, second int, policy option) (reachedFirst, reachedSecond bool, err error) {
	w := newWorld()
	m.Seed(uint64(first<<16 + second))
	if m, reachedFirst, err = w.crashAt(m, first, 3, policy); err == nil {
		m, reachedSecond, err = w.crashAt(m, second, 1, policy)
	}
	if err == nil {
		err = w.finish(m, policy)
	}
	if err != nil {
		err = fmt.Errorf("crashes at %d and %d: %w", first, second, err)
	}
	return reachedFirst, reachedSecond, err
}

func TestCrashAtEveryStoreOperationAndAgainInRecovery(t *testing.T) {
	eachPoint(t, 1, func(t *testing.T, n int, policy option) bool {
		reached, _, err := crashTwice(store.NewMemory(), n, rand.New(rand.NewPCG(uint64(n), 0)).IntN(80), policy)
		for second, again := 0, *exhaustive; again && err == nil; second++ {
			_, again, err = crashTwice(store.NewMemory(), n, second, policy)
		}
		require.NoError(t, err)
		return reached
	})
}

func TestCrashTestFailsWithoutSyncs(t *testing.T) {
	var errs []error
	for n := 60; n < 70; n++ {
		m := store.NewMemory()
		m.DisableSync()
		_, _, err := crashTwice(m, n, 1000, policies["every batch"])
		errs = append(errs, err)
	}
	require.ErrorContains(t, errors.Join(errs...), "wrong result")
}

func TestFullDiskStopsTheJobAndLosesNothing(t *testing.T) {
	writes := func(op store.Op) bool { return op == store.OpCommit || op == store.OpAppend || op == store.OpOverwrite }
	eachPoint(t, 2, func(t *testing.T, n int, policy option) bool {
		w, m := newWorld(), store.NewMemory()
		full := error(syscall.ENOSPC)
		if !*exhaustive {
			full = fault.Permanent(full) // spares the pauses between a task's retries
		}
		reached := failFrom(m, n, full, writes)
		if err := w.live(m, 3, policy); err != nil {
			require.ErrorContains(t, err, syscall.ENOSPC.Error())
		}
		m.SetHook(nil)
		require.NoError(t, w.finish(m, policy), "full from write %d", n)
		return reached.Load()
	})
}

// kill ends a run as SIGKILL does: what was written stays, and nothing more is.
func (r *run) kill(m *store.Memory) {
	m.SetHook(store.FailFrom(0, errPowerCut))
	_ = r.Close(false)
	m.SetHook(nil)
}

// killedWithEveryKindOfFile leaves state, pending output, a restore point and an acknowledged block.
func killedWithEveryKindOfFile(t *testing.T) (*world, *store.Memory, []store.File) {
	w, m := newWorld(), store.NewMemory()
	often := func(l *launch) { l.RestorePoints.Every = 2 * time.Second }
	require.NoError(t, w.live(m, 1, often))
	r, err := w.start(m, often)
	require.NoError(t, err)
	w.rows.broken.Store(true)
	require.ErrorIs(t, r.step(), errBroken)
	w.sender.add()
	r.kill(m)
	w.rows.broken.Store(false)
	files, err := m.List(t.Context(), "")
	require.NoError(t, err)
	return w, m, slices.DeleteFunc(files, func(f store.File) bool { return f.Size == 0 })
}

var damages = map[string]func(*store.Memory, store.File) error{
	"first byte flipped":  func(m *store.Memory, f store.File) error { return m.Flip(f.Name, 0) },
	"middle byte flipped": func(m *store.Memory, f store.File) error { return m.Flip(f.Name, f.Size/2) },
	"last byte flipped":   func(m *store.Memory, f store.File) error { return m.Flip(f.Name, f.Size-1) },
	"last byte lost":      func(m *store.Memory, f store.File) error { return m.Truncate(f.Name, f.Size-1) },
	"half lost":           func(m *store.Memory, f store.File) error { return m.Truncate(f.Name, f.Size/2) },
	"emptied":             func(m *store.Memory, f store.File) error { return m.Truncate(f.Name, 0) },
	"deleted":             func(m *store.Memory, f store.File) error { return m.Delete(context.Background(), f.Name) },
}

func TestDamageGivesAClearErrorOrTheRightResult(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var all, refused []string
			for i := 0; ; i++ {
				w, m, files := killedWithEveryKindOfFile(t)
				if i >= len(files) {
					break
				}
				file := files[i]
				require.NoError(t, damage(m, file))
				all = append(all, file.Name)
				if err := w.finish(m); err != nil {
					refused = append(refused, file.Name)
					require.ErrorContains(t, err, "is damaged", file.Name)
					require.Regexp(t, "--restore|--drop", err.Error(), file.Name)
					require.NoError(t, w.live(m, 1, fresh), "starting over after damage to %s", file.Name)
					require.NoError(t, w.live(m, 1), "resuming after that")
				}
			}
			require.Regexp(t, `data/.* format log/segment.* log/witness points/.* receivers/\d+/segment`, fmt.Sprint(all))
			require.Regexp(t, `data/.* receivers/\d+/segment`, fmt.Sprint(refused))
		})
	}
}

func TestLogThatLostItsEndIsRefusedWhileSinksAreAhead(t *testing.T) {
	w, m := newWorld(), store.NewMemory()
	r, err := w.start(m)
	require.NoError(t, err)
	require.NoError(t, r.steps(2))
	files, err := m.List(t.Context(), "log")
	require.NoError(t, err)
	segment := files[slices.IndexFunc(files, func(f store.File) bool { return f.Size > 16 })]
	require.NoError(t, r.steps(2))
	r.kill(m)

	require.NoError(t, m.Truncate(segment.Name, segment.Size)) // between two records
	require.ErrorContains(t, w.finish(m), segment.Name+" is truncated")
}

func TestFailedOutputGetsItsRowsAfterARestartAndTheOtherNoDuplicates(t *testing.T) {
	w, m := newWorld(), store.NewMemory()
	w.totals.broken.Store(true)
	require.ErrorIs(t, w.live(m, 2), errBroken)
	require.Empty(t, w.totals.all())
	w.totals.broken.Store(false)
	require.NoError(t, w.finish(m))
}

func TestWorkerKilledAtAnyPoint(t *testing.T) {
	eachPoint(t, 3, func(t *testing.T, n int, policy option) bool {
		w, m := newWorld(), store.NewMemory()
		var events atomic.Int64
		var r *run
		w.trip = func() error {
			if events.Add(1) == int64(n+1) {
				r.KillWorker(n % 2)
			}
			return nil
		}
		r, err := w.start(m, policy, func(l *launch) { l.workers, l.Slots = 2, 1 })
		require.NoError(t, err)
		m.SetHook(func(store.Op, string) error { return w.trip() })
		require.NoError(t, r.steps(4), "killed at %d", n)
		require.NoError(t, r.Drain(), "killed at %d", n)
		m.SetHook(nil)
		require.NoError(t, r.Close(true), "killed at %d", n)
		require.NoError(t, w.check(), "killed at %d", n)
		return events.Load() > int64(n)
	})
}

func TestTaskThatKeepsFailingBetweenCommitsEndsTheJob(t *testing.T) {
	w, m := newWorld(), store.NewMemory()
	err := w.live(m, 4, policies["at the end"], running(func(job *dstream.Job) {
		counts := dstream.RunningCountByValue(dstream.Read(job, w.topic.source()))
		counts.ForeachPartition(func(_ context.Context, token dstream.Token, _ iter.Seq[dstream.Pair[int, int64]]) error {
			return map[uint64]error{3: fs.ErrPermission}[token.Batch]
		})
	}))
	require.ErrorIs(t, err, fs.ErrPermission)
}

func TestRerunBatchSeesItsOwnTableAndCountsOnce(t *testing.T) {
	w, m, out := newWorld(), store.NewMemory(), &destination[int]{name: "out"}
	var version atomic.Int64
	failure := fault.Permanent(errors.New("a crash in batch 2"))
	job := func(failure error) option {
		return running(func(job *dstream.Job) {
			table := dstream.NewTable(job, "version", func(_ context.Context, put func(int, int)) error {
				put(0, int(version.Add(1)))
				return nil
			}).Refresh(time.Second)
			versions := dstream.Lookup(dstream.Read(job, w.topic.source()), table, func(int) int { return 0 }, func(_, v int, _ bool) int { return v })
			versions.WriteTo(out)
			versions.ForeachPartition(func(ctx context.Context, token dstream.Token, rows iter.Seq[int]) error {
				dstream.Counter("rows").Add(ctx, int64(len(slices.Collect(rows))))
				return map[uint64]error{2: failure}[token.Batch]
			})
		})
	}
	require.ErrorIs(t, w.live(m, 2, job(failure)), failure)
	require.NoError(t, w.live(m, 0, job(nil)))
	require.Equal(t, []int{2, 2, 2, 2, 3, 3, 3, 3}, out.all())
	manifest, err := checkpoint.Load(t.Context(), m)
	require.NoError(t, err)
	require.EqualValues(t, 8, manifest.Counters["rows"])
}

func TestCommitsAtTheEndHoldOutputBackButNotForEver(t *testing.T) {
	w, m, out := newWorld(), store.NewMemory(), &destination[int]{name: "out"}
	r, err := w.start(m, policies["at the end"], w.on(func(s numbers) { s.WriteTo(out) }))
	require.NoError(t, err)
	require.NoError(t, r.step())
	batches := 1
	for ; len(out.all()) == 0; batches++ {
		w.clock.Add(int64(time.Second))
		require.NoError(t, r.Step())
	}
	require.Equal(t, 10_000, batches)
	require.NoError(t, r.Close(true))
	require.ElementsMatch(t, w.topic.all(), out.all())
}
