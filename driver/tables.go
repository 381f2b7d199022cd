package driver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/pause"
	"github.com/weirstream/weir/internal/plan"
)

// A table is the versions of one lookup table.
type table struct {
	*plan.Table
	atHome  bool // the driver's own executor runs tasks, and so wants the entries
	current blob.Ref
	old     []blob.Ref // replaced, but perhaps in a plan that is not committed

	mu       sync.Mutex
	loads    int
	loaded   *loadedTable // a version that no batch has used yet
	loadedAt time.Time    // of the last good version
	trouble  api.Trouble
}

type loadedTable struct {
	version blob.Ref
	entries any
}

// openTables loads every table, and keeps refreshing those that ask for it.
func (d *Driver) openTables() error {
	loading, ctx := errgroup.WithContext(d.stopping)
	for _, declared := range d.graph.Tables {
		t := &table{Table: declared, atHome: !d.roster.peers[homeID].Reserved}
		d.tables = append(d.tables, t)
		loading.Go(func() error { return d.load(ctx, t) })
	}
	if err := loading.Wait(); err != nil {
		return err
	}
	for _, t := range d.tables {
		if t.Refresh > 0 && d.rig == nil {
			d.background.Go(func() { d.keepFresh(t) })
		}
	}
	return nil
}

func (d *Driver) load(ctx context.Context, t *table) error {
	t.loads++
	w := blob.NewWriter(ctx, d.checkpoint.Store, checkpoint.TableFile(d.checkpoint.Epoch(), t.ID, t.loads), 0)
	defer w.Abort()
	var next loadedTable
	var err error
	if next.entries, err = t.Load(ctx, w, t.atHome); err == nil {
		next.version, err = w.Finish()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	noteTrouble(&t.trouble, err)
	if err != nil {
		return fmt.Errorf("loading the table %q of %s: %w", t.Name, t.Origin, err)
	}
	if t.loaded != nil {
		d.deleteTable(t.loaded.version)
	}
	t.loaded, t.loadedAt = &next, d.now()
	return nil
}

func (d *Driver) keepFresh(t *table) {
	for pause.For(d.stopping, t.Refresh) {
		d.refresh(t)
	}
}

func (d *Driver) refresh(t *table) {
	if err := d.load(d.stopping, t); err != nil && d.stopping.Err() == nil {
		d.log.Warn("keeping the last good version of a table", "age", d.now().Sub(t.loadedAt).Round(time.Second), "error", err)
	}
}

// currentVersion returns the version for a new batch.
func (d *Driver) currentVersion(t *table) blob.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.loaded != nil {
		if t.current.File != "" {
			t.old = append(t.old, t.current)
		}
		t.current = t.loaded.version
		if t.atHome {
			d.home.HoldTable(t.Table, t.current, t.loaded.entries)
		}
		t.loaded = nil
	}
	return t.current
}

// dropOldTables deletes replaced versions. Call it when all batches are committed.
func (d *Driver) dropOldTables() {
	for _, t := range d.tables {
		for _, version := range t.old {
			d.background.Go(func() { d.deleteTable(version) })
		}
		t.old = nil
	}
}

func (d *Driver) deleteTable(version blob.Ref) {
	if err := d.checkpoint.Store.Delete(d.ctx, version.File); err != nil && d.ctx.Err() == nil {
		d.log.Warn("cannot remove an old version of a table; the next run will", "error", err)
	}
}
