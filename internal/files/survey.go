package files

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"
)

const (
	// keepLost is how long a file that has vanished is remembered.
	keepLost = time.Minute
	// searches is how many passes look for a vanished file under other names. One may run in the
	// midst of a rotation, and miss it.
	searches = 4
	// timeSlack allows for file systems and compressors that round modification times.
	timeSlack = 2 * time.Second
)

// survey looks at every file, follows those that have moved, and takes in new ones. While files are
// moving, one that seems new may be a known one that moved behind the pass, so it looks again.
// A drain has no later survey, so it also looks again for a file that it would have to report as lost.
func (t *tracker) survey(ctx context.Context) error {
	for pass := 1; ; pass++ {
		found, moved, err := t.pass(ctx)
		if err != nil {
			return err
		}
		if pass < searches && (moved && len(found) > 0 || t.draining && slices.ContainsFunc(t.lost, (*file).owesLetter)) {
			continue
		}
		if t.surveyed.IsZero() {
			slices.SortFunc(t.queue, oldestFirst)
		}
		t.admit(found)
		t.surveyed, t.listed = t.now, t.now
		return nil
	}
}

// pass returns the files that seem new, and whether any known one had left its path.
func (t *tracker) pass(ctx context.Context) (found map[string]Stamp, moved bool, err error) {
	paths, err := t.input.list()
	if err != nil {
		return nil, false, err
	}
	lost := len(t.lost)
	if err := t.checkTracked(ctx); err != nil {
		return nil, false, err
	}
	moved = len(t.lost) > lost
	if found, err = t.untracked(paths); err == nil {
		err = t.findLost(ctx, found)
	}
	return found, moved, err
}

// checkTracked sets aside as lost each file that is no longer at its path with the bytes that were read.
func (t *tracker) checkTracked(ctx context.Context) error {
	for path, f := range t.byPath {
		stamp, there, err := stampOf(path)
		if there = there && stamp.ID == f.seen.ID; there && (f.stale || stamp != f.seen) {
			var fit fit
			fit, err = fitAt(ctx, path, f.Mark)
			there = fit == fitsAll || errors.Is(err, fs.ErrPermission) // which planning reports
		}
		switch {
		case there:
			t.observe(f, stamp)
		case err != nil:
			return err
		default:
			t.unindex(f)
			f.Lost, f.misses, f.changed = true, 0, t.now
			t.lost = append(t.lost, f)
		}
	}
	return nil
}

// A search looks for lost files among those that are new or unread.
type search struct {
	*tracker
	places   map[string]Stamp    // the paths that no tracked file has, in the input or beside a lost file
	withID   map[ID]string       // of places
	byOrigin map[string][]string // places and unread files, by the paths that they may be rotated from
}

// findLost gives lost files their new paths, and takes those paths out of found.
func (t *tracker) findLost(ctx context.Context, found map[string]Stamp) error {
	if len(t.lost) == 0 {
		return nil
	}
	s, err := t.newSearch(found)
	if err != nil {
		return err
	}
	slices.SortStableFunc(t.lost, func(a, b *file) int { return a.misses - b.misses })
	for _, rule := range []func(context.Context, *file) error{s.renamed, s.rotated, s.replaced} {
		for _, f := range t.lost {
			if !f.Lost {
				continue
			}
			if err := rule(ctx, f); err != nil {
				return err
			}
		}
	}
	t.lost = slices.DeleteFunc(t.lost, func(f *file) bool { return !f.Lost || !t.keepLooking(f) })
	maps.DeleteFunc(found, func(path string, _ Stamp) bool { return t.byPath[path] != nil })
	return nil
}

func (t *tracker) givenUp(f *file) bool {
	return f.misses >= searches && t.now.Sub(f.changed) >= keepLost
}

func (t *tracker) keepLooking(f *file) bool {
	if f.misses == 0 && unmounted(filepath.Dir(f.Path), f.Disk) { // so it counts as just gone when its disk is back
		f.changed = t.now
		return true
	}
	f.misses++
	if f.Mark == (Mark{}) || t.givenUp(f) && !f.owesLetter() {
		t.forget(f)
		return false
	}
	if f.misses == 1 {
		t.save(f)
	}
	return true
}

func (t *tracker) newSearch(found map[string]Stamp) (*search, error) {
	s := &search{tracker: t, places: maps.Clone(found), withID: map[ID]string{}, byOrigin: map[string][]string{}}
	folders := map[string]bool{}
	for _, f := range t.lost {
		if f.misses < searches {
			folders[filepath.Dir(f.Path)] = true
		}
	}
	for folder := range folders {
		paths, err := entries(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		for _, path := range paths {
			s.consider(path)
		}
	}
	for path, stamp := range s.places {
		s.withID[stamp.ID] = path
	}
	return s, nil
}

// consider adds a neighbour of a lost file to the search, unless it has been read as itself.
func (s *search) consider(path string) {
	if f := s.byPath[path]; f == nil {
		stamp, ok, _ := stampOf(path) // a neighbour that cannot be seen is no concern of the source
		if !ok {
			return
		}
		s.places[path] = stamp
	} else if f.Offset > 0 {
		return
	}
	for _, origin := range origins(path) {
		s.byOrigin[origin] = append(s.byOrigin[origin], path)
	}
}

// renamed finds the very same file under another name.
func (s *search) renamed(ctx context.Context, f *file) error {
	path, ok := s.withID[f.seen.ID]
	if !ok || !f.seen.ID.known() {
		return nil
	}
	return s.moveIfFits(ctx, f, path)
}

// replaced finds a file that was saved anew with the same start, as editors and rsync do.
func (s *search) replaced(ctx context.Context, f *file) error {
	if _, ok := s.places[f.Path]; !ok || f.misses > 0 {
		return nil
	}
	return s.moveIfFits(ctx, f, f.Path)
}

func (s *search) moveIfFits(ctx context.Context, f *file, path string) error {
	if s.byPath[path] != nil {
		return nil
	}
	fit, err := fitAt(ctx, path, f.Mark)
	if fit == fitsAll {
		s.move(f, path, s.places[path])
	}
	return err
}

// rotated finds a copy, compressed or not, under a name that rotation would give it.
func (s *search) rotated(ctx context.Context, f *file) error {
	if f.misses >= searches || f.Mark == (Mark{}) {
		return nil
	}
	paths := slices.Concat(s.byOrigin[f.Path], s.byOrigin[family(f.Path)])
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		stamp, unread := s.places[path], s.byPath[path]
		if unread != nil {
			stamp = unread.seen
		}
		if path == f.Path || unread != nil && unread.Offset > 0 || stamp.Modified < f.Stamp.Modified-int64(timeSlack) {
			continue
		}
		fit, err := fitAt(ctx, path, f.Mark)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		if fit == fitsNot {
			continue
		}
		if unread != nil {
			s.unindex(unread)
			s.forget(unread)
		}
		if fit == fitsStart { // more was read of the original, between its copy and its truncation
			f.Stamp, f.Done = stamp, true
		}
		s.move(f, path, stamp)
		break
	}
	return nil
}

func (s *search) move(f *file, path string, stamp Stamp) {
	f.Path, f.Disk, f.Lost, f.Mourned = path, diskOf(filepath.Dir(path)), false, false
	s.observe(f, stamp)
	f.Done, f.Stamp = f.finished(), stamp
	s.index(f)
	s.save(f)
}
