package scalingtest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/config"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rig"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/sinks"
	"github.com/weirstream/weir/streamtest"
)

// A job is a rigged driver, with its log.
type job struct {
	rig.Controls
	t        testing.TB
	driver   *driver.Driver
	settings driver.Settings
	workers  int
	build    func(*dstream.Job)
	store    *store.Memory
	clock    atomic.Int64
	log      *logBook
}

func newJob(t testing.TB, workers int, build func(*dstream.Job), edits ...func(*driver.Settings)) *job {
	j := &job{t: t, settings: driver.Defaults(), workers: workers, build: build, store: store.NewMemory()}
	j.settings.Slots = 2
	for _, edit := range edits {
		edit(&j.settings)
	}
	t.Cleanup(j.stop)
	return j
}

func startJob(t testing.TB, workers int, build func(*dstream.Job), edits ...func(*driver.Settings)) *job {
	t.Helper()
	j := newJob(t, workers, build, edits...)
	require.NoError(t, j.start())
	return j
}

func (j *job) start() (err error) {
	j.log = &logBook{shared: new(records)}
	r := &rig.Rig{Store: j.store, Workers: j.workers, Log: slog.New(j.log), Now: func() time.Time { return time.Unix(0, j.clock.Load()) }}
	j.driver, err = driver.Start(rig.With(context.Background(), r), "test", j.settings, struct{}{}, builder(j.build))
	j.Controls = r.Controls
	return err
}

func builder(build func(*dstream.Job)) func(*dstream.Job, struct{}) error {
	return func(job *dstream.Job, _ struct{}) error {
		build(job)
		return nil
	}
}

func (j *job) stop() {
	if j.Controls != nil {
		require.NoError(j.t, j.Close(false))
		j.Controls = nil
	}
}

func (j *job) restart() {
	j.t.Helper()
	j.stop()
	require.NoError(j.t, j.start())
}

func (j *job) tryStep() error {
	j.clock.Add(int64(time.Second))
	return j.Step()
}

func (j *job) step() {
	j.t.Helper()
	require.NoError(j.t, j.tryStep())
}

func (j *job) rebalance(shape api.Shape) (err error) {
	require.NoError(j.t, j.Serve(func() { _, err = api.Rebalance.Do(j.t.Context(), j.Conn(), shape) }))
	return err
}

// A logBook keeps log records as maps, with the message under "msg".
type logBook struct {
	shared *records
	attrs  []slog.Attr
}

type records = tray[map[string]any]

func (*logBook) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (l *logBook) WithGroup(string) slog.Handler                  { return l }
func (l *logBook) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logBook{l.shared, slices.Concat(l.attrs, attrs)}
}

func (l *logBook) Handle(_ context.Context, r slog.Record) error {
	r.AddAttrs(l.attrs...)
	entry := map[string]any{"msg": r.Message, "level": r.Level}
	for attr := range r.Attrs {
		entry[attr.Key] = attr.Value.Any()
	}
	l.shared.add(entry)
	return nil
}

// with returns the records so far in which key has the value.
func (l *logBook) with(key string, value any) []map[string]any {
	return slices.DeleteFunc(l.shared.all(), func(entry map[string]any) bool { return entry[key] != value })
}

// A tray collects values from many goroutines.
type tray[T any] struct {
	mu     sync.Mutex
	values []T
}

func (t *tray[T]) add(value T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.values = append(t.values, value)
}

func (t *tray[T]) all() []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.values)
}

func (t *tray[T]) take() (values []T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	values, t.values = t.values, nil
	return values
}

// A placed is a committed row, and the task that made it.
type placed[T any] struct {
	Row       T
	Executor  string
	Partition int
}

func locate[T any](s dstream.DStream[T]) dstream.DStream[placed[T]] {
	return dstream.TryMap(s, func(ctx context.Context, row T) (placed[T], error) {
		task := plan.Running(ctx)
		return placed[T]{row, task.Executor, task.Partition}, nil
	})
}

// A probe is an output that shows where each row of a stream was.
type probe[T any] struct{ tray[placed[T]] }

func (p *probe[T]) watch(name string, s dstream.DStream[T]) {
	locate(s).WriteTo(sinks.Func(name, func(_ context.Context, rows []sinks.Item[placed[T]]) error {
		for _, row := range rows {
			p.add(row.Row)
		}
		return nil
	}))
}

func tally[T any, K comparable](rows []T, key func(T) K) map[K]int {
	counts := map[K]int{}
	for _, row := range rows {
		counts[key(row)]++
	}
	return counts
}

func executorOf[T any](p placed[T]) string { return p.Executor }
func partitionOf[T any](p placed[T]) int   { return p.Partition }

func numbers(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

type count = dstream.Pair[int, int64]

// A counter is a job that gets the same keys in each round, so every count must equal the rounds so far.
type counter struct {
	*job
	input  *streamtest.Input[int]
	output probe[count]
	rounds int64
}

const counterKeys = 2000

func startCounter(t testing.TB, workers int, edits ...func(*driver.Settings)) *counter {
	c := &counter{input: streamtest.NewInput[int]("keys")}
	c.job = startJob(t, workers, func(job *dstream.Job) {
		c.output.watch("out", dstream.RunningCountByValue(c.input.Stream(job)).Named("counts"))
	}, edits...)
	return c
}

func (c *counter) feed() {
	c.t.Helper()
	c.input.Add(numbers(counterKeys)...)
	c.rounds++
	c.step()
}

// round runs a batch that commits, checks its counts, and returns where each key was.
func (c *counter) round() []placed[count] {
	c.t.Helper()
	c.feed()
	rows := c.output.take()
	require.Len(c.t, rows, counterKeys)
	slices.SortFunc(rows, func(a, b placed[count]) int { return a.Row.Key - b.Row.Key })
	for key, p := range rows {
		if p.Row != dstream.KV(key, c.rounds) {
			c.t.Fatalf("round %d gave %v for key %d", c.rounds, p.Row, key)
		}
	}
	return rows
}

// settle runs the rounds that a change takes: one to start workers, one to copy state, one to move it.
func (c *counter) settle() []placed[count] {
	c.t.Helper()
	c.round()
	c.round()
	return c.round()
}

type operators = map[string]config.Operator

func pause() { time.Sleep(time.Millisecond) }

// discard ends a stream in an output that gets no rows.
func discard[T any](s dstream.DStream[T]) {
	dstream.Filter(s, func(T) bool { return false }).WriteTo(sinks.Func("nothing", func(context.Context, []sinks.Item[T]) error { return nil }))
}
