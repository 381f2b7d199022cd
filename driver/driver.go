package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/console"
	"github.com/weirstream/weir/internal/library"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/rig"
	"github.com/weirstream/weir/internal/rpc"
	"github.com/weirstream/weir/scheduler"
)

// A Driver is a running job. It stops when the context given to [Start] ends.
type Driver struct {
	// One goroutine, the batch loop, owns the fields. Others hand it their news as functions, by post.

	program
	surroundings
	settings Settings
	// workerSettings is the settings as they were at the start, from which every graph is built.
	workerSettings Settings
	graph          *plan.Graph
	log            *slog.Logger
	started        time.Time

	ctx        context.Context // ends when the job fails or is over
	fail       context.CancelCauseFunc
	stopping   context.Context // ends when a graceful stop is asked for
	stop       context.CancelFunc
	news       chan func()
	background sync.WaitGroup
	closers    []func() error // run in reverse
	done       chan struct{}
	err        error

	checkpoint *openCheckpoint
	sources    []*source
	shuffles   map[int]*shuffle // by node
	outboxes   map[int]output   // by node
	tables     []*table
	pace       pace
	early      headStarts
	ledger     ledger
	totals     totals
	hooks      hooks
	reports    reports
	listeners  listeners

	mux       *rpc.Mux
	home      *executor.Executor
	roster    roster
	scaling   scaling
	queries   queries
	scheduler *scheduler.Scheduler
	alarm     *time.Timer // for the scheduler
	running   *execution  // nil between batches

	// instance is set in library mode. The Driver then only stands for a process whose part changes.
	instance *library.Instance
}

// surroundings are what differs between a program, an embedded job and a test.
type surroundings struct {
	launch  cluster.Launch
	console io.Writer // takes notices for the person who started the job; nil logs them
	rig     *rig.Rig
	ui      *console.Server // nil if it is off
}

// embedded reports whether the job is part of a larger program, whose config may hold what cannot travel.
func (s surroundings) embedded() bool { return s.console == nil }

func start(ctx context.Context, p program, settings Settings, around surroundings) (*Driver, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	settings.Drain = settings.Drain || settings.Finish
	if inLibraryMode(settings) && around.launch.Kind != cluster.Instance && !settings.Check {
		return startInstance(ctx, p, settings, around)
	}
	d := &Driver{
		program: p, surroundings: around, settings: settings, workerSettings: settings, log: slog.Default(), started: time.Now(),
		news: make(chan func(), 1024), done: make(chan struct{}), mux: rpc.NewMux(), scheduler: scheduler.New(),
	}
	d.ctx, d.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	d.stopping, d.stop = context.WithCancel(ctx)
	if err := d.open(); errors.Is(err, errChecked) {
		d.close(nil)
		return d, nil
	} else if err != nil {
		return nil, d.close(err)
	}
	if d.rig != nil {
		d.rig.Controls = controls{d}
		return d, nil
	}
	go func() { _ = d.close(d.loop()) }()
	return d, nil
}

func (d *Driver) open() (err error) {
	var swap plan.Swap
	if d.rig != nil {
		swap, d.log = d.rig.Swap, cmp.Or(d.rig.Log, d.log)
	}
	if d.graph, err = d.program.graph(d.settings, swap); err != nil {
		return err
	}
	d.onClose(d.graph.Close)
	if err := d.checkOperators(d.settings); err != nil {
		return err
	}
	for _, step := range []func() error{
		d.openListeners, d.openCheckpoint, d.openSources, d.openShuffles, d.openReports, d.openOutboxes, d.openScaling,
		d.openExecutors, d.openTables, d.openPace, d.openRestorePoints, d.openConsole,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	d.background.Go(d.keepClean)
	return nil
}

// checkOperators refuses settings for an operator that the job does not have.
func (d *Driver) checkOperators(settings Settings) error {
	var labels, roots []string
	for _, n := range d.graph.Nodes {
		labels = append(labels, n.Label)
		if n.IsRoot() || n.Name != "" {
			roots = append(roots, n.Label)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Operators)) {
		if !slices.Contains(labels, name) {
			return fmt.Errorf("the setting operators.%s names no operator of this job; use one of %q", name, roots)
		}
	}
	return nil
}

func (d *Driver) onClose(closer func() error) { d.closers = append(d.closers, closer) }

// errOver ends the context of a job that has ended well.
var errOver = errors.New("the job is over")

// close ends the run because of err, which may be nil, and returns the job's outcome.
func (d *Driver) close(err error) error {
	if cause := context.Cause(d.ctx); cause != nil {
		err = cause // err is only a consequence
	}
	d.fail(cmp.Or(err, errOver))
	d.stop()
	d.background.Wait()
	err = d.unlessFenced(err)
	for _, closer := range slices.Backward(d.closers) {
		err = cmp.Or(err, closer())
	}
	if err == nil {
		err = d.conclude()
	}
	d.err = d.checkpoint.explain(err)
	close(d.done)
	return d.err
}

// unlessFenced replaces an error that only follows from another run having taken the checkpoint.
func (d *Driver) unlessFenced(err error) error {
	if d.checkpoint == nil || d.checkpoint.Log == nil {
		return err
	}
	return d.checkpoint.Explain(d.lasting(), err)
}

// post has the batch loop run f. It is dropped if the job ends first.
func (d *Driver) post(f func()) {
	select {
	case d.news <- f: // far cheaper than the next, with a thousand executors reporting
		return
	default:
	}
	select {
	case d.news <- f:
	case <-d.ctx.Done():
	}
}

// await handles news until done reports true or wake is ready.
func await[T any](d *Driver, done func() bool, wake <-chan T) error {
	for !done() {
		select {
		case f := <-d.news:
			f()
		case <-wake:
			return nil
		case <-d.ctx.Done():
			return context.Cause(d.ctx)
		}
	}
	return nil
}

// until handles news until done reports true.
func (d *Driver) until(done func() bool) error { return await[struct{}](d, done, nil) }

// catchUp handles the news that has arrived.
func (d *Driver) catchUp() error { return d.until(func() bool { return len(d.news) == 0 }) }

// sleep handles news for a while, or until a stop is asked for or done reports true.
func (d *Driver) sleep(duration time.Duration, done func() bool) error {
	ctx, cancel := context.WithTimeout(d.stopping, duration)
	defer cancel()
	return await(d, done, ctx.Done())
}

func never() bool { return false }

// now is the clock that batch times come from.
func (d *Driver) now() time.Time {
	if d.rig != nil {
		return d.rig.Now()
	}
	return time.Now()
}

func (d *Driver) notify(format string, args ...any) {
	if d.console == nil {
		d.log.Info(fmt.Sprintf(format, args...), "job", d.name)
		return
	}
	fmt.Fprintf(d.console, "%s: %s\n", d.name, fmt.Sprintf(format, args...))
}
