// Package streamtest tests jobs with no sleeps and no outside systems. It runs the real driver,
// shuffle, codec and checkpoint, on a manual clock and in memory.
//
//	lines := streamtest.NewInput[string]("lines")
//	counts := streamtest.NewOutput[dstream.Pair[string, int64]]("counts")
//	job := streamtest.Start(t, build, lines, counts)
//	lines.Add("to be or not to be")
//	job.Step()
//	got := counts.Last()
//
// An [Input], [Output] or [Table] that is given to [Start] replaces the job's source, sink or table of
// that name; the others stay real. To test part of a job, use [Input.Stream] and [Output.Capture] in
// a builder of the test's own, or [Apply].
//
// The clock starts at the Unix epoch, so the nth [Job.Step] runs the batch of time n × interval.
package streamtest

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/rig"
	"github.com/weirstream/weir/internal/store"
)

// T is the part of [testing.T] that a Job reports to.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A Builder declares a job's streams. It is called for each run and each executor.
type Builder func(job *dstream.Job) error

// Configured returns the Builder of a job that takes a config.
func Configured[C any](build func(*dstream.Job, C) error, config C) Builder {
	return func(job *dstream.Job) error { return build(job, config) }
}

// A Job is a job under test. Its methods are for one goroutine, and fail the test if the job fails.
type Job struct {
	t        T
	build    Builder
	settings driver.Settings
	workers  int
	standIns []standIn
	caught   *error

	clock    atomic.Int64
	store    *store.Memory
	controls rig.Controls // nil between runs
	steps    timeline
	letters  string // the folder of dead letters
}

// Start starts a job, which is closed when the test ends. In an Example pass a nil t and call
// [Job.Close]; a failure then panics.
func Start(t T, build Builder, options ...Option) *Job {
	if t == nil {
		t = panicking{}
	}
	t.Helper()
	j := &Job{t: t, build: build, settings: driver.Defaults(), store: store.NewMemory()}
	j.settings.Partitions, j.settings.Slots = 1, 1
	folder, err := os.MkdirTemp("", "streamtest-")
	j.letters = folder
	t.Cleanup(j.Close)
	j.apply(options)
	j.check(err)
	j.start()
	return j
}

func (j *Job) start() {
	j.t.Helper()
	if j.failed() {
		return
	}
	j.settings.DeadLetters = j.letters
	r := &rig.Rig{Store: j.store, Now: j.Now, Workers: j.workers, Swap: j.swap, Log: slog.New(slog.DiscardHandler)}
	_, err := driver.Start(rig.With(context.Background(), r), "test", j.settings, struct{}{},
		func(job *dstream.Job, _ struct{}) error { return j.build(job) })
	j.controls = r.Controls
	j.check(err)
}

// Now returns the time on the job's clock.
func (j *Job) Now() time.Time { return time.Unix(0, j.clock.Load()).UTC() }

// Step moves the clock by one interval, or a second if that is auto, and runs the batch. When it
// returns, all input has been processed and all output published.
func (j *Job) Step() {
	j.t.Helper()
	j.Advance(j.interval())
}

// Advance is a step of any length. Missed ticks merge into one batch, and each window edge fires.
func (j *Job) Advance(d time.Duration) {
	j.t.Helper()
	j.step(d, rig.Controls.Step)
}

// Drain is a step that does what --drain does, after which the job is started again.
func (j *Job) Drain() {
	j.t.Helper()
	j.step(j.interval(), rig.Controls.Drain)
	j.stop(false) // all is committed, and a graceful end would only complain of dead letters
	j.start()
}

// Finish is a last step that does what --finish does: it closes every window.
func (j *Job) Finish() {
	j.t.Helper()
	j.stop(true)
	j.settings.Finish = true
	j.start()
	j.settings.Finish = false
	j.step(j.interval(), rig.Controls.Drain)
	j.stop(false)
}

func (j *Job) step(d time.Duration, run func(rig.Controls) error) {
	j.t.Helper()
	j.control(func(c rig.Controls) error {
		j.steps.begin(j.clock.Load(), j.clock.Add(int64(d)))
		return run(c)
	})
}

func (j *Job) interval() time.Duration {
	if j.settings.Interval == driver.Auto {
		return time.Second
	}
	return time.Duration(j.settings.Interval)
}

// Restart stops the job gracefully, and resumes it from its checkpoint with options added to those it
// had. It also revives a job whose failure [Catch] has taken.
func (j *Job) Restart(options ...Option) {
	j.t.Helper()
	j.restart(true, options)
}

// Crash is Restart after a power cut: whatever had not reached the disk is lost.
func (j *Job) Crash(options ...Option) {
	j.t.Helper()
	j.restart(false, options)
}

func (j *Job) restart(graceful bool, options []Option) {
	j.t.Helper()
	if j.caught != nil {
		*j.caught = nil
	}
	j.stop(graceful)
	j.apply(options)
	j.start()
}

func (j *Job) stop(graceful bool) {
	j.t.Helper()
	controls := j.controls
	j.controls = nil
	if controls == nil {
		return
	}
	if !graceful {
		j.store = j.store.Crash()
	}
	j.check(controls.Close(graceful))
}

// AddExecutor starts another executor.
func (j *Job) AddExecutor() {
	j.t.Helper()
	j.control(rig.Controls.AddWorker)
}

// KillExecutor ends the ith executor of this run, counted from 0, without warning. Unlike the other
// methods, it may be called from an operator's function, to fail in the middle of a batch.
func (j *Job) KillExecutor(i int) { j.controls.KillWorker(i) }

// Close ends the job and removes its files.
func (j *Job) Close() {
	j.stop(false)
	_ = os.RemoveAll(j.letters) // it is in the temporary folder anyway
}

func (j *Job) control(f func(rig.Controls) error) {
	j.t.Helper()
	switch {
	case j.failed():
	case j.controls == nil:
		j.t.Fatalf("streamtest: the job has ended")
	default:
		j.check(f(j.controls))
	}
}

func (j *Job) failed() bool { return j.caught != nil && *j.caught != nil }

func (j *Job) check(err error) {
	j.t.Helper()
	switch {
	case err == nil:
	case j.caught != nil:
		*j.caught = err
	default:
		j.t.Fatalf("streamtest: %v", err)
	}
}
