package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/weirstream/weir/dstream"
	engine "github.com/weirstream/weir/internal/plan"
)

const lostReason = "the file was removed or overwritten before it could be read"

// missing decides about a range whose file was not found. doubt is what kept the search from being complete.
// If the file is surely gone the range becomes a dead letter, since its plan may be logged, and would
// otherwise stop every later run.
func (s *Source[T]) missing(ctx context.Context, r Range, doubt error, out dstream.Emitter[T]) error {
	switch root := s.rootOf(r.Path); {
	case !engine.Running(ctx).OnDriver() && (doubt == nil || errors.Is(doubt, fs.ErrPermission)):
		return fmt.Errorf("%s is missing, or is not the file that was planned: %w", r.Path, dstream.ErrUnreachable)
	case doubt != nil:
		return fmt.Errorf("looking for %s: %w; make that readable, or remove it to go on without it", r.Path, doubt)
	case !isFolder(root):
		return dstream.Permanent(fmt.Errorf("the input folder %s is gone: restore it, or create it empty to go on without its files", root))
	case unmounted(filepath.Dir(r.Path), r.Disk):
		return dstream.Permanent(fmt.Errorf("%s is gone, and so is the disk that held it: mount that, or create the file empty to go on without it", r.Path))
	}
	return s.reportLost(r, out)
}

// A listing finds files that have moved within the input. One that was slow to make serves for a while,
// since many files may be missing at once.
type listing struct {
	mu    sync.Mutex
	paths map[ID][]string
	until time.Time
}

// find leaves out what it cannot list.
func (l *listing) find(input string, id ID) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if start := time.Now(); start.After(l.until) {
		var paths []string
		if in, err := resolve(input); err == nil {
			paths, _ = in.list()
		}
		l.paths = map[ID][]string{}
		for _, path := range paths {
			if stamp, ok, _ := stampOf(path); ok && stamp.ID.known() {
				l.paths[stamp.ID] = append(l.paths[stamp.ID], path)
			}
		}
		l.until = time.Now().Add(10 * time.Since(start))
	}
	return l.paths[id]
}

// diskOf returns the device of a folder, or 0. That of a file will not do: links and overlays give it another.
func diskOf(folder string) uint64 {
	stamp, _, _ := stat(folder)
	return stamp.ID.Device
}

// unmounted reports whether all that is left of a folder which was on a disk is an empty one on another.
func unmounted(folder string, disk uint64) bool {
	for !isFolder(folder) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
	if now := diskOf(folder); disk == 0 || now == 0 || now == disk {
		return false
	}
	paths, err := entries(folder)
	return err == nil && len(paths) == 0
}

func (s *Source[T]) reportLost(r Range, out dstream.Emitter[T]) error {
	unit, end := "byte", "its end"
	if s.spec.Table != nil {
		unit = "row group or record batch"
	}
	if !r.Lost {
		end = fmt.Sprint(r.End)
	}
	return out.Reject(dstream.DeadLetter{Position: r.Path, Lost: true, Error: fmt.Sprintf("%s, from %s %d up to %s", lostReason, unit, r.Start, end)})
}

// rootOf returns the deepest folder that the input's path and that of one of its files share.
func (s *Source[T]) rootOf(path string) string {
	const separator = string(filepath.Separator)
	root := filepath.Dir(path)
	for !strings.HasPrefix(s.path+separator, root+separator) && root != filepath.Dir(root) {
		root = filepath.Dir(root)
	}
	return root
}

// mourn offers a dead letter for each file that vanished when only a part of it had been planned, once
// the tracker has given it up.
func (p *plan[T]) mourn() {
	for _, f := range p.tracker.lost {
		if f.owesLetter() && (p.tracker.givenUp(f) || p.limits.Draining) {
			f.Mourned = true
			p.tracker.save(f)
			p.offer.Splits = append(p.offer.Splits, dstream.Split[Range]{Partition: f.key, Range: Range{Path: f.Path, Start: f.Offset, Lost: true}})
		}
	}
}

// owesLetter reports whether a lost file has an unread rest that has not been reported.
func (f *file) owesLetter() bool { return f.Offset > 0 && !f.finished() && !f.Mourned }
