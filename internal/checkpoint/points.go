package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/blob"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/wire"
)

// A Point is a restore point: a copy of a manifest, which keeps the files that it refers to.
type Point struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	file store.File
}

// The names of the points that a driver makes, and that expire. Any other point is a savepoint.
const (
	Periodic      = "periodic"
	BeforeUpgrade = "before-upgrade"
	BeforeFresh   = "before-fresh"
	BeforeRestore = "before-restore"
)

// Automatic reports whether a driver made the point.
func (p Point) Automatic() bool {
	return slices.Contains([]string{Periodic, BeforeUpgrade, BeforeFresh, BeforeRestore}, p.Name)
}

const pointName = pointsDir + "/%d-%s" // the time in Unix nanoseconds, and the name

// Points lists the restore points in a store, oldest first.
func Points(ctx context.Context, s store.Store) (points []Point, err error) {
	files, err := s.List(ctx, pointsDir)
	for _, file := range files {
		p, at := Point{file: file}, int64(0)
		if _, err := fmt.Sscanf(file.Name, pointName, &at, &p.Name); err == nil && path.Dir(file.Name) == pointsDir {
			p.Time = time.Unix(0, at)
			points = append(points, p)
		}
	}
	slices.SortStableFunc(points, func(a, b Point) int { return a.Time.Compare(b.Time) })
	return points, err
}

// Load reads the point's manifest.
func (p Point) Load(ctx context.Context, s store.Store) (*Manifest, error) {
	for data, err := range (blob.Ref{File: p.file.Name, Size: max(p.file.Size, 1)}).Frames(ctx, s) {
		if err != nil {
			return nil, err
		}
		return wire.Decode[*Manifest](data) //nolint:staticcheck // it has one frame
	}
	panic("a blob that is not empty gave no frame")
}

// Delete removes the point. Its files go when a driver next cleans.
func (p Point) Delete(ctx context.Context, s store.Store) error { return s.Delete(ctx, p.file.Name) }

// Keep makes a point of m, whose files nothing may delete meanwhile. The output that is pending in m
// is published by whoever restores the point.
func Keep(ctx context.Context, s store.Store, m *Manifest, name string, at time.Time) (Point, error) {
	p := Point{Name: name, Time: at, file: store.File{Name: fmt.Sprintf(pointName, at.UnixNano(), name)}}
	data, err := wire.Marshal(m)
	if err != nil {
		return p, err
	}
	framed, err := blob.Inline(data)
	if err != nil {
		return p, err
	}
	p.file.Size = framed.Size
	if err = store.Put(ctx, s, p.file.Name, framed.Inline); errors.Is(err, fs.ErrExist) {
		return Keep(ctx, s, m, name, at.Add(1)) // some clocks are coarse
	}
	return p, err
}

// Settled returns what a point keeps of a manifest that lives on, and so will see to its own open
// batches and pending output. It shares memory with m, but none that a compaction changes.
func (m *Manifest) Settled() *Manifest {
	settled := *m
	settled.Open, settled.Outputs, settled.States = nil, maps.Clone(m.Outputs), maps.Clone(m.States)
	for id, s := range m.States {
		settled.States[id] = new(*s)
	}
	for id, out := range m.Outputs {
		settled.Outputs[id] = &Output{Name: out.Name, Last: out.Last}
	}
	return &settled
}

// A savepoint's name starts with a letter, so that it cannot be taken for a time.
var savepointName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_.-]{0,63}$`)

// Save makes a savepoint of the last commit, whether or not a driver is running.
func Save(ctx context.Context, s store.Store, name string, at time.Time) (*Manifest, error) {
	points, err := Points(ctx, s)
	switch {
	case err != nil:
		return nil, err
	case !savepointName.MatchString(name):
		return nil, fmt.Errorf("%q cannot name a savepoint; give up to 64 letters, digits, dots, dashes and underscores, with a letter first", name)
	case Point{Name: name}.Automatic():
		return nil, fmt.Errorf("%s is the name of automatic restore points; choose another", name)
	case slices.ContainsFunc(points, func(p Point) bool { return p.Name == name }):
		return nil, fmt.Errorf("there is a savepoint named %s already; choose another name, or --delete it first", name)
	}
	m, err := LoadExisting(ctx, s)
	for tries := 0; err == nil && tries < 50; tries++ {
		var kept bool
		if m, kept, err = trySave(ctx, s, m.Settled(), name, at); kept {
			return m, nil
		}
	}
	return nil, cmp.Or(err, errors.New("the job replaces its state faster than a savepoint can be made; stop it first"))
}

// trySave keeps a point of m if the log still needs all of its files afterwards. A driver syncs the
// record that frees a file before it looks for points, so it will then see this one. Otherwise
// trySave returns a newer manifest.
func trySave(ctx context.Context, s store.Store, m *Manifest, name string, at time.Time) (_ *Manifest, kept bool, _ error) {
	p, err := Keep(ctx, s, m, name, at)
	if err != nil {
		return nil, false, err
	}
	later, err := LoadExisting(ctx, s)
	if err == nil && later.holdings().hasAll(m.holdings()) {
		return m, true, nil
	}
	return later, false, errors.Join(err, p.Delete(context.WithoutCancel(ctx), s))
}

// Expire deletes the automatic points that were made before a time.
func Expire(ctx context.Context, s store.Store, before time.Time) error {
	points, err := Points(ctx, s)
	for _, p := range points {
		if err == nil && p.Automatic() && p.Time.Before(before) {
			err = p.Delete(ctx, s)
		}
	}
	return err
}

// FindPoint returns the newest point with the given name or, given a time, the last that is not after it.
func FindPoint(points []Point, nameOrTime string) (Point, error) {
	limit, isTime := parseTime(nameOrTime)
	var names []string
	for _, p := range slices.Backward(points) {
		// Times are shown to the second, and so must find their point.
		if p.Name == nameOrTime || isTime && !p.Time.Truncate(time.Second).After(limit) {
			return p, nil
		}
		if !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	switch {
	case len(points) == 0:
		return Point{}, errors.New("it has no restore point")
	case isTime:
		return Point{}, fmt.Errorf("it has no restore point as old as %s; the oldest is of %s", nameOrTime, points[0].Time.Format(time.RFC3339))
	}
	return Point{}, fmt.Errorf("it has no restore point named %q; give one of %s, or a time such as %s",
		nameOrTime, strings.Join(names, ", "), points[len(points)-1].Time.Format(time.RFC3339))
}

func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
