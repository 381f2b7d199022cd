package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/journal"
	"github.com/weirstream/weir/internal/store"
)

// openCheckpoint is the checkpoint that a run holds.
type openCheckpoint struct {
	*checkpoint.Log
	checkpoint.Binding
	location    string
	id          string
	temporary   bool
	fingerprint string            // of the graph
	lease       *checkpoint.Lease // nil if no other run can find the checkpoint
	insists     bool              // if fenced, it asks its daemon for a restart
}

// errChecked ends a run that was only to check the checkpoint.
var errChecked = errors.New("checked")

func (d *Driver) openCheckpoint() error {
	job := checkpoint.Job{
		Name: d.name, Build: cluster.ShortBuildID(), Graph: d.graph, Subjects: map[int]string{}, KeyGroups: d.settings.KeyGroups,
		Rename: d.settings.Rename, Drop: d.settings.Drop,
	}
	experiment := !d.graph.HasEffects()
	for _, n := range d.graph.Nodes {
		if source, ok := n.Source.(describedSource); ok {
			job.Subjects[n.ID], experiment = source.Info().Name, experiment && !source.Info().Acknowledges
		}
		if sink, ok := n.Sink.(sink); ok {
			job.Subjects[n.ID], experiment = sink.Info().Name, experiment && sink.Info().Prints
		}
	}
	d.checkpoint = &openCheckpoint{fingerprint: job.Fingerprint()}
	s, err := d.openStore(experiment)
	if err == nil {
		if err := d.refuseFeedback(); err != nil {
			return err
		}
		err = d.claim(s, job)
	}
	if err != nil && !errors.Is(err, errChecked) {
		return fmt.Errorf("checkpoint %s: %w", d.checkpoint.location, err)
	}
	return err
}

// openStore chooses where the checkpoint lies. An experiment, which leaves no trace outside, gets a
// temporary one unless told otherwise, so that running it again repeats it.
func (d *Driver) openStore(experiment bool) (s store.Store, err error) {
	c := d.checkpoint
	if d.rig != nil {
		c.location = "in memory"
		return d.rig.Store, nil
	}
	c.location = cmp.Or(d.settings.Checkpoint, filepath.Join("weir-data", d.name))
	switch {
	case experiment && d.settings.Checkpoint == "":
		if c.location, err = os.MkdirTemp(d.launch.Dir, "weir-"); err != nil {
			return nil, err
		}
		c.temporary = true
		d.onClose(func() error { return os.RemoveAll(c.location) })
	case c.isLocal():
		if c.location, err = filepath.Abs(c.location); err != nil {
			return nil, err
		}
	}
	if s, err = store.Open(d.ctx, c.location); err == nil {
		d.onClose(s.Close)
	}
	return s, err
}

func (c *openCheckpoint) isLocal() bool { return !strings.Contains(c.location, "://") }

// claim takes the checkpoint over, but only after a dry run has shown that the job can resume it: a
// refused start leaves it untouched, and its driver running.
func (d *Driver) claim(s store.Store, job checkpoint.Job) error {
	c := d.checkpoint
	damaged, err := d.rehearse(s, job)
	if err != nil {
		return err
	}
	if d.settings.Check {
		d.notify("this build can resume %s", c.location)
		return errChecked
	}
	if err := d.lock(s); err != nil {
		return err
	}
	var old *checkpoint.Manifest
	if damaged {
		d.notify("the log of %s is damaged; a copy is set aside in its folder damaged", c.location)
		c.Log, err = checkpoint.OpenDamaged(d.ctx, s)
	} else {
		c.Log, old, err = checkpoint.Open(d.ctx, s)
	}
	if err != nil {
		return err
	}
	d.onClose(d.closeCheckpoint)
	d.keepLease()
	return d.begin(old, job)
}

// rehearse does all that may refuse the start, and changes nothing. It reports whether the log is
// damaged, which is no refusal if the job starts over.
func (d *Driver) rehearse(s store.Store, job checkpoint.Job) (damaged bool, _ error) {
	old, err := checkpoint.Load(d.ctx, s)
	damaged = checkpoint.IsDamage(err) && (d.settings.Fresh || d.settings.Restore != "")
	if err != nil && !damaged {
		return false, err
	}
	m, err := d.origin(s, old, job)
	if err == nil {
		_, err = d.bind(s, m, job)
	}
	return damaged, err
}

// begin binds the job to the manifest that it goes on from, and logs that.
func (d *Driver) begin(old *checkpoint.Manifest, job checkpoint.Job) error {
	c := d.checkpoint
	m, err := d.origin(c.Store, old, job)
	if err == nil && old != nil {
		err = d.leave(old, m, job)
	}
	if err != nil {
		return err
	}
	if c.Binding, err = d.bind(c.Store, m, job); err != nil {
		return err
	}
	switch {
	case m == old:
		d.notify("resuming after batch %d from %s (--fresh starts over)", m.Batch, c.location)
	case d.settings.Restore != "":
		d.notify("restored %s to batch %d; all output after that will be written again", c.location, m.Batch)
	}
	for _, name := range c.Discarded {
		d.notify("dropped what the checkpoint held for %s", name)
	}
	c.id = m.ID
	return c.Reset(d.ctx, m)
}

func (d *Driver) bind(s store.Store, m *checkpoint.Manifest, job checkpoint.Job) (checkpoint.Binding, error) {
	if m.Final && !d.settings.Finish {
		return checkpoint.Binding{}, errors.New("it was closed by --finish; pass --fresh to start over")
	}
	if err := m.ForgetSilentReceivers(d.ctx, s, job); err != nil {
		return checkpoint.Binding{}, err
	}
	return m.Bind(job)
}

const cleanEvery = 2 * time.Second

// keepClean removes garbage in the background.
func (d *Driver) keepClean() {
	if d.rig == nil { // there each step cleans
		d.repeat(cleanEvery, d.clean)
	}
}

func (d *Driver) clean() {
	d.warnOrYield("cannot clean the checkpoint", d.checkpoint.Clean(d.lasting()))
}

func (d *Driver) closeCheckpoint() error {
	c := d.checkpoint
	if errors.Is(context.Cause(d.ctx), errOver) && !c.temporary && c.id != "" {
		d.clean()
	}
	return d.releaseLease(c.Close())
}

// explain puts a takeover in the user's terms, and gives the ways on from a damaged log.
func (c *openCheckpoint) explain(err error) error {
	switch {
	case errors.Is(err, journal.ErrFenced) && c.insists:
		return fmt.Errorf("a driver that is stale or gone has taken the checkpoint %s, so this one must start again", c.location)
	case errors.Is(err, journal.ErrFenced):
		return fmt.Errorf("another run has taken over the checkpoint %s, so this one stops: %w", c.location, journal.ErrFenced)
	case errors.Is(err, journal.ErrCorrupt) && c.id == "":
		return fmt.Errorf("%w; put the file back, go back with --restore, or pass --fresh to start over", err)
	}
	return err
}
