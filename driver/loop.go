package driver

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
)

// loop runs batches until the input ends or a stop is asked for.
func (d *Driver) loop() error {
	d.background.Go(d.stopEvenIfStranded)
	if err := d.awaitWorkers(); err != nil {
		return err
	}
	if err := d.rerunOpen(); err != nil {
		return err
	}
	for d.stopping.Err() == nil {
		if err := d.tick(); err != nil {
			return err
		}
		if d.inputEnded() {
			return d.wrapUp()
		}
		d.serveRequests()
		if err := d.waitForTick(); err != nil {
			return err
		}
	}
	return d.windDown()
}

// tick runs the batch that is due, after one for each window edge that has been missed.
func (d *Driver) tick() error {
	if err := errors.Join(d.catchUp(), d.awaitOutboxes()); err != nil || d.stopping.Err() != nil {
		return err
	}
	if err := d.betweenBatches(); err != nil {
		return err
	}
	at := d.batchTime(d.now())
	if d.early.next != nil {
		at = max(d.early.next.time, d.ledger.time)
	}
	if err := d.fireEdges(at - 1); err != nil {
		return err
	}
	if d.graph.Lockstep && at == d.ledger.time {
		return nil
	}
	mode := executor.Receiving
	if d.settings.Drain {
		mode = executor.Draining
	}
	return d.runInput(at, mode)
}

func (d *Driver) runInput(at int64, mode executor.Mode) error {
	start := time.Now()
	p := d.newPlan(at)
	d.early.current, d.early.next = d.early.next, nil
	if h := d.early.current; h != nil {
		defer func() { h.cancel(); d.early.current = nil }()
		p.Clock = h.clock
	}
	if err := d.planInput(p, mode); err != nil {
		return err
	}
	if err := d.logStartPositions(p); err != nil {
		return err
	}
	if mode != executor.Receiving && isEmpty(p) && at == d.ledger.time {
		d.pace.backlog = false
		return nil // a drain that is waiting for its receivers
	}
	d.lookAhead(p, mode)
	done, err := d.run(p, d.commitIsDue())
	if err == nil {
		d.observe(done, time.Since(start))
	}
	return err
}

// isEmpty reports whether a plan has no input and no news of any.
func isEmpty(p *checkpoint.Plan) bool {
	for _, input := range p.Inputs {
		if len(input.Tasks) > 0 || len(input.Moved) > 0 {
			return false
		}
	}
	return true
}

// fireEdges runs a batch with no input at each window edge up to limit. Once every window has
// emptied it skips the rest, so that the cost of downtime follows the data and not the clock.
func (d *Driver) fireEdges(limit int64) error {
	limit = min(limit, d.ledger.time+int64(d.pace.span))
	for at := nextMultiple(d.ledger.time, d.pace.slides); at <= limit; at = nextMultiple(at, d.pace.slides) {
		if _, err := d.run(d.newPlan(at), d.commitIsDue()); err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) inputEnded() bool {
	return !slices.ContainsFunc(d.sources, func(s *source) bool { return !s.ended })
}

// wrapUp ends a run whose input has ended: it closes the windows that the input has closed or, to
// finish, all of them.
func (d *Driver) wrapUp() error {
	d.totals.drained = true
	finish := d.settings.Finish || d.checkpoint.temporary
	if err := d.closeEventTime(finish); err != nil {
		return err
	}
	if finish {
		if err := d.fireEdges(plan.EndOfTime); err != nil {
			return err
		}
	}
	return d.settle()
}

// windDown ends a run that was asked to stop. What receivers have taken in is processed first.
func (d *Driver) windDown() error {
	unprocessed := func(s *source) bool { return s.receiver != nil && !s.ended }
	for d.roster.slots > 0 && !d.graph.Lockstep && slices.ContainsFunc(d.sources, unprocessed) {
		if err := errors.Join(d.catchUp(), d.runInput(d.ledger.time, executor.Stopped)); err != nil {
			return err
		}
		if slices.ContainsFunc(d.sources, func(s *source) bool { return s.problem != "" && unprocessed(s) }) {
			break // it stays in the log
		}
		time.Sleep(time.Millisecond)
	}
	return d.settle()
}

var errStranded = errors.New("stopped with no worker left to finish the batch; nothing is lost, and the next run will redo it")

// stopEvenIfStranded ends a run that is asked to stop while its batch waits for a worker.
func (d *Driver) stopEvenIfStranded() {
	<-d.stopping.Done()
	giveUp := sync.OnceFunc(func() { d.post(func() { d.fail(cmp.Or(d.flushOutboxes(), errStranded)) }) })
	d.repeat(200*time.Millisecond, func() {
		d.post(func() {
			if d.running != nil && d.roster.slots == 0 {
				go giveUp()
			}
		})
	})
}

// settle commits what has run, and publishes all output.
func (d *Driver) settle() error {
	if len(d.ledger.open) > 0 {
		if _, err := d.run(d.newPlan(d.ledger.time), true); err != nil {
			return err
		}
	}
	if err := d.sync(); err != nil {
		return err
	}
	return d.flushOutboxes()
}
