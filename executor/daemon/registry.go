package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/weirstream/weir/internal/wire"
)

// A registry holds the records, and keeps them in a file so that they outlast a restart of all nodes.
type registry struct {
	path   string
	log    *slog.Logger
	edited chan struct{} // holds a token after a change made here, which the peers must hear of

	mu      sync.Mutex
	records map[string]record // by name
	changed beacon
}

type recordsFile struct {
	Format  int
	Records map[string]record
}

func loadRegistry(path string, log *slog.Logger) (*registry, error) {
	file := recordsFile{recordsFormat, map[string]record{}}
	data, err := os.ReadFile(path)
	if err == nil {
		err = wire.Unmarshal(data, &file)
	}
	if file.Format != recordsFormat {
		err = fmt.Errorf("its format is %d, and this weir reads %d", file.Format, recordsFormat)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w; remove it to learn of detached apps from the other nodes", path, err)
	}
	return &registry{path: path, log: log, records: file.Records, edited: make(chan struct{}, 1)}, nil
}

func (g *registry) get(name string) (record, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r, ok := g.records[name]
	return r, ok
}

// held returns the record of a tenure, unless that is over, and a channel that is closed at the next change.
func (g *registry) held(t tenure) (record, bool, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.records[t.name]
	return r, r.tenure() == t, g.changed.wait()
}

func (g *registry) all() []record {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.records, func(_ string, r record) bool { return r.expired() })
	return slices.Collect(maps.Values(g.records))
}

// edit replaces the record of a name, which may be the zero record, unless change returns false.
func (g *registry) edit(name string, change func(*record) bool) (record, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.records[name]
	if !change(&r) {
		return r, false
	}
	g.records[name] = r
	g.save()
	select {
	case g.edited <- struct{}{}:
	default:
	}
	return r, true
}

// update is the owner's edit. It does nothing once the tenure is over.
func (g *registry) update(t tenure, change func(*record)) (record, bool) {
	return g.edit(t.name, func(r *record) bool {
		if r.tenure() != t || r.ended() {
			return false
		}
		r.Revision++
		change(r)
		return true
	})
}

// merge takes in a peer's records. A request to stop survives whichever copy wins.
func (g *registry) merge(theirs []record) {
	g.mu.Lock()
	defer g.mu.Unlock()
	changed := false
	for _, r := range theirs {
		ours := g.records[r.Name]
		if r.ID == ours.ID && r.Stop != ours.Stop {
			r.Stop = max(r.Stop, ours.Stop)
			ours.Stop = r.Stop
			g.records[r.Name], changed = ours, true
		}
		if r.supersedes(ours) && !r.expired() {
			g.records[r.Name], changed = r, true
		}
	}
	if changed {
		g.save()
	}
}

func (g *registry) save() {
	g.changed.signal()
	data, err := wire.Marshal(recordsFile{recordsFormat, g.records})
	if err == nil {
		err = replaceFile(g.path, data)
	}
	if err != nil {
		g.log.Error("cannot save the detached apps, so only other nodes will know of them after a restart", "error", err)
	}
}

func replaceFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
