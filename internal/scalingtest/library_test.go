package scalingtest

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/election"
	"github.com/weirstream/weir/internal/secret"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
)

// asJob, if set in the environment, makes the test binary a job: the one in jobs that it names, or else sums.
const asJob = "SCALINGTEST_AS_JOB"

var jobs = map[string]func(){}

func TestMain(m *testing.M) {
	if run := jobs[os.Getenv(asJob)]; run != nil {
		run()
	} else if os.Getenv(asJob) != "" {
		driver.Main("sums", func(job *dstream.Job, cfg struct{ Output string }) error {
			if cfg.Output == "" {
				return errors.New("give --output")
			}
			runningSums(job, os.Getpid(), 50, receivers.Rate(2000)).WriteTo(sinks.JSONLines[total](cfg.Output).RollAge(time.Millisecond))
			return nil
		})
	}
	if err := os.Setenv(secret.Variable, "a secret for the scaling tests"); err != nil {
		panic(err)
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// A total is a key's running count and sum, and the instance that holds them.
type total struct {
	Key, Count, Sum int64
	Instance        int
}

// exact reports whether the key has had each of its first Count numbers once, and no other.
func (t total) exact(keys int64) bool { return t.Sum == t.Count*t.Key+keys*t.Count*(t.Count-1)/2 }

func runningSums(job *dstream.Job, instance int, keys int64, options ...receivers.GeneratorOption) dstream.DStream[total] {
	numbers := dstream.Read(job, receivers.Generate("numbers", func(i int64) dstream.Pair[int64, [2]int64] {
		return dstream.KV(i%keys, [2]int64{1, i})
	}, options...))
	sums := dstream.RunningReduceByKey(numbers, func(a, b [2]int64) [2]int64 { return [2]int64{a[0] + b[0], a[1] + b[1]} })
	return dstream.Map(sums.Named("sums"), func(p dstream.Pair[int64, [2]int64]) total {
		return total{p.Key, p.Value[0], p.Value[1], instance}
	})
}

// A fleet is instances of one embedded job.
type fleet struct {
	t        testing.TB
	settings driver.Settings
	build    func(job *dstream.Job, instance int)
	started  int
}

type instance struct {
	*driver.Driver
	cancel context.CancelFunc
}

func (in instance) stop(t testing.TB) {
	in.cancel()
	require.NoError(t, in.Wait())
}

func newFleet(t testing.TB, build func(job *dstream.Job, instance int)) *fleet {
	f := &fleet{t: t, settings: driver.Defaults(), build: build}
	f.settings.Checkpoint, f.settings.Slots = filepath.Join(t.TempDir(), "state"), 1
	f.settings.Interval = driver.Interval(50 * time.Millisecond)
	return f
}

// start starts an instance that joins another or, if given none, only binds.
func (f *fleet) start(join ...instance) instance {
	settings := f.settings
	settings.Bind = "127.0.0.1:0"
	if len(join) > 0 {
		settings.Bind, settings.Join, settings.Checkpoint = "", []string{join[0].JoinAddr()}, ""
	}
	f.started++
	ctx, cancel := context.WithCancel(context.Background())
	// A config that holds a function cannot travel, and need not.
	number := f.started
	d, err := driver.Start(ctx, "sums", settings, func() int { return number }, func(job *dstream.Job, number func() int) error {
		f.build(job, number())
		return nil
	})
	require.NoError(f.t, err)
	f.t.Cleanup(func() {
		cancel()
		_ = d.Wait() // tests that care have checked
	})
	return instance{d, cancel}
}

// A ledger checks the totals that a fleet publishes, and knows who published them.
type ledger struct {
	t       *testing.T
	mu      sync.Mutex
	latest  map[int64]total
	drivers tray[int] // each instance that published, in turn
	driver  atomic.Int64
	refresh func() // if set, enters what has been published meanwhile
}

const ledgerKeys = 50

func sumsFleet(t *testing.T, options ...receivers.GeneratorOption) (*fleet, *ledger) {
	l := &ledger{t: t, latest: map[int64]total{}}
	return newFleet(t, func(job *dstream.Job, instance int) {
		sums := runningSums(job, instance, ledgerKeys, append(options, receivers.Rate(2000))...)
		sums.WriteTo(sinks.Func("ledger", func(_ context.Context, rows []sinks.Item[total]) error {
			if l.driver.Swap(int64(instance)) != int64(instance) {
				l.drivers.add(instance)
			}
			for _, row := range rows {
				l.enter(row.Row)
			}
			return nil
		}))
	}), l
}

func (l *ledger) enter(row total) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !row.exact(ledgerKeys) || row.Count <= l.latest[row.Key].Count {
		l.t.Errorf("got %+v after %+v", row, l.latest[row.Key])
	}
	l.latest[row.Key] = row
}

// awaitHolders waits until the keys are held by exactly these instances.
func (l *ledger) awaitHolders(instances ...int) {
	l.t.Helper()
	clustertest.Await(l.t, "the state to be shared out", func() bool {
		if l.refresh != nil {
			l.refresh()
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		holders := map[int]bool{}
		for _, row := range l.latest {
			holders[row.Instance] = true
		}
		for _, instance := range instances {
			if !holders[instance] {
				return false
			}
		}
		return len(holders) == len(instances)
	})
}

func TestInstancesShareTheWorkAndOneTakesOverFromADriverThatStops(t *testing.T) {
	t.Parallel()
	f, l := sumsFleet(t)
	first := f.start()
	l.awaitHolders(1)
	second := f.start(first)
	l.awaitHolders(1, 2)
	third := f.start(second)
	l.awaitHolders(1, 2, 3)
	second.stop(t)
	l.awaitHolders(1, 3)

	state, err := driver.StateOf[int64, [2]int64](third.Driver, "sums")
	require.NoError(t, err)
	rows, err := state.List(t.Context(), 100)
	require.NoError(t, err)
	require.Len(t, rows, ledgerKeys, "any instance reads all of the state")

	f.start(third)
	l.awaitHolders(1, 3, 4)
	first.stop(t)
	l.awaitHolders(3, 4)
	require.Len(t, l.drivers.all(), 2)

	f.start() // the first again, which finds the driver through the checkpoint
	l.awaitHolders(3, 4, 5)
	require.Len(t, l.drivers.all(), 2)
}

func TestAllInstancesEndWithTheInput(t *testing.T) {
	t.Parallel()
	var gate sync.WaitGroup
	gate.Add(1)
	open := sync.OnceFunc(gate.Done)
	f := newFleet(t, func(job *dstream.Job, instance int) {
		discard(dstream.Map(runningSums(job, instance, 5, receivers.Limit(100)), func(row total) total {
			gate.Wait()
			return row
		}))
	})
	defer open()
	first := f.start()
	second := f.start(first)
	state, err := driver.StateOf[int64, [2]int64](second.Driver, "sums")
	require.NoError(t, err)
	clustertest.Await(t, "the second instance to join", func() bool {
		_, err := state.List(t.Context(), 1)
		return err == nil
	})
	open()
	require.NoError(t, first.Wait())
	require.NoError(t, second.Wait())
}

func TestAnInstanceThatIsCutOffDrivesOnlyOnceTheDriverIsDead(t *testing.T) {
	t.Parallel()
	f, l := sumsFleet(t)
	s, err := store.Open(t.Context(), f.settings.Checkpoint)
	require.NoError(t, err)
	defer s.Close()
	// The test is the driver on the other side of a split: its port never answers.
	silent := newSender(t).Addr().String()
	term, err := election.Term{}.Next(t.Context(), s, silent)
	require.NoError(t, err)

	f.start()
	f.start()
	for range 10 { // longer than a lease lasts
		time.Sleep(450 * time.Millisecond)
		term, err = term.Next(t.Context(), s, silent)
		require.NoError(t, err)
	}
	require.Empty(t, l.drivers.all())
	l.awaitHolders(1, 2)
	require.Len(t, l.drivers.all(), 1)
}

func TestAnInstanceOfAnotherJobOrAFreshOneIsRefused(t *testing.T) {
	t.Parallel()
	f, l := sumsFleet(t)
	first := f.start()
	l.awaitHolders(1)

	settings := driver.Defaults()
	settings.Join = []string{first.JoinAddr()}
	err := driver.Run(t.Context(), "other", settings, struct{}{}, builder(func(job *dstream.Job) { discard(runningSums(job, 0, 1)) }))
	require.ErrorContains(t, err, "is an instance of the job sums")

	f.settings.Fresh = true
	require.ErrorContains(t, f.start().Wait(), "stop all of its instances first")
}
