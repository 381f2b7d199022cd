package driver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/outbox"
	"github.com/weirstream/weir/internal/plan"
)

type sink = outbox.Sink

// An output is a sink of the job, or its dead-letter folder.
type output struct {
	*outbox.Outbox
	id int // in the checkpoint
}

// openOutboxes opens the job's outputs, and has them publish what earlier runs left unpublished.
func (d *Driver) openOutboxes() error {
	d.outboxes = map[int]output{}
	open := func(node, id int, s sink) error {
		o, err := d.newOutbox(d.checkpoint.id, id, s)
		if err != nil {
			return err
		}
		d.outboxes[node] = output{o, id}
		d.onClose(o.Close)
		return nil
	}
	for node, id := range d.checkpoint.Outputs {
		if err := open(node, id, d.graph.Nodes[node].Sink.(sink)); err != nil {
			return fmt.Errorf("%s: %w", d.graph.Nodes[node], err)
		}
	}
	if err := open(plan.DeadLetters, checkpoint.DeadLetters, outbox.DeadLetters(d.deadLetterFolder())); err != nil {
		return err
	}
	for _, o := range d.outboxes {
		d.background.Go(func() {
			reached := func(batch uint64) { d.reports.Published(o.id, batch, time.Now()) }
			if err := o.Run(d.ctx, reached); err != nil {
				d.fail(err)
			}
		})
	}
	return nil
}

func (d *Driver) newOutbox(checkpointID string, id int, s sink) (*outbox.Outbox, error) {
	return outbox.Open(d.ctx, s, outbox.Config{
		Output:     dstream.Output{Job: d.name, Checkpoint: checkpointID, ID: id},
		Checkpoint: d.checkpoint.Log, Log: d.log, Explain: d.checkpointError, Delivered: d.outboxMoved,
		Tried: func(event dstream.OutputEvent, rejected []plan.Letter) {
			d.reports.addLetters(rejected)
			if id != checkpoint.DeadLetters {
				d.listeners.outputs.Tell(event)
			}
		},
	})
}

// publishLeftovers publishes what an old manifest holds for the outputs that the job still has. The
// rest, and what is damaged or dropped, stays in it.
func (d *Driver) publishLeftovers(old *checkpoint.Manifest, job checkpoint.Job) error {
	sinks := map[string]sink{}
	for node, name := range job.OutputNames() {
		sinks[name] = d.graph.Nodes[node].Sink.(sink)
	}
	sinks[old.Outputs[checkpoint.DeadLetters].Name] = outbox.DeadLetters(d.deadLetterFolder())
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(old.Outputs))) { // dead letters last
		stored, err := old.Outputs[id], error(nil)
		if s := sinks[stored.Name]; s != nil && len(stored.Pending) > 0 && !slices.Contains(job.Drop, stored.Name) {
			err = d.publishAll(old.ID, id, s)
		}
		if err != nil && !checkpoint.IsDamage(err) {
			return fmt.Errorf("%w; to start without publishing that, pass --drop with the output's name", err)
		}
		if len(stored.Pending) > 0 {
			d.notify("%s of output for %s cannot be published, and are set aside with the old checkpoint", count(int64(len(stored.Pending)), "part"), stored.Name)
		}
	}
	return nil
}

func (d *Driver) publishAll(checkpointID string, id int, s sink) error {
	o, err := d.newOutbox(checkpointID, id, s)
	if err != nil {
		return err
	}
	return errors.Join(o.Empty(d.stopping), o.Close())
}

// releaseOutput lets all outboxes publish what is in the log. Call it only after a sync.
func (d *Driver) releaseOutput() {
	d.checkpoint.View(func(m *checkpoint.Manifest) {
		for _, o := range d.outboxes {
			o.Release(m)
		}
	})
}

// outboxMoved is called by an outbox after each delivery.
func (d *Driver) outboxMoved(rejected int) {
	d.totals.rejected.Add(int64(rejected))
	select {
	case d.news <- func() {}: // wakes the loop if it waits for room
	default:
	}
}

func (d *Driver) anyOutbox(test func(output) bool) bool {
	for _, o := range d.outboxes {
		if test(o) {
			return true
		}
	}
	return false
}

// maxInlineOutput is the most unpublished output that an outbox keeps in memory.
const maxInlineOutput = 16 << 20

func (d *Driver) outboxesCrowdMemory() bool {
	return d.anyOutbox(func(o output) bool { return o.Status().Inline > maxInlineOutput })
}

// awaitOutboxes holds the job back while an outbox is full.
func (d *Driver) awaitOutboxes() error {
	full := func(o output) bool { return o.Status().Full() }
	return await(d, func() bool { return !d.anyOutbox(full) }, d.stopping.Done())
}

// flushOutboxes returns once all committed output is published.
func (d *Driver) flushOutboxes() error {
	for _, o := range d.outboxes {
		o.SetFlushing(true)
		defer o.SetFlushing(false)
	}
	start, ticks, announced := time.Now(), time.Tick(100*time.Millisecond), map[output]bool{}
	empty := func() bool { return !d.anyOutbox(func(o output) bool { return o.Status().Parts > 0 }) }
	for range 2 { // publishing can reject rows, which are then published as dead letters
		d.releaseOutput()
		for !empty() {
			if err := await(d, empty, ticks); err != nil {
				return err
			}
			if err := d.watchFlush(time.Since(start), announced); err != nil {
				return err
			}
		}
	}
	return nil
}

// patience is how long a job that is ending waits for an output that keeps failing.
const patience = 30 * time.Second

// watchFlush says once what a slow flush is waiting for, and gives up on an output that keeps failing.
func (d *Driver) watchFlush(waited time.Duration, announced map[output]bool) error {
	for _, o := range d.outboxes {
		s := o.Status()
		if s.Failing() && min(waited, time.Since(s.FailingSince)) > patience {
			return fmt.Errorf("publishing to %s: %w; its rows are kept in the checkpoint, and the next run will publish them", o.Info.Name, s.Err)
		}
		if s.Parts == 0 || waited <= time.Second || announced[o] {
			continue
		}
		announced[o] = true
		if what := count(s.Rows, "row") + " to " + o.Info.Name; s.Failing() {
			d.notify("waiting up to %s to publish %s: %v; if the job is ended now, its next run will publish that", patience, what, s.Err)
		} else {
			d.notify("waiting to publish %s", what)
		}
	}
	return nil
}

func (d *Driver) deadLetterFolder() string {
	c := d.checkpoint
	beside := c.location + "-dead-letters"
	if c.temporary || !c.isLocal() {
		beside = filepath.Join("weir-data", d.name+"-dead-letters")
	} else if d.rig != nil {
		beside = filepath.Join(os.TempDir(), "weir-"+c.id+"-dead-letters")
	}
	return cmp.Or(d.settings.DeadLetters, beside)
}
