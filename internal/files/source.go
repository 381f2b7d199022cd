// Package files is the file source: a [dstream.Replayable] over a file, a folder or a pattern.
//
// Each file is a partition, and stays the same one when it is renamed or rotated. On the driver a
// tracker follows the files, and a plan cuts what is unread into ranges of whole records. A range
// carries a mark of the file's bytes, by which a task knows that it has the right file.
package files

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/scan"
)

// A Position is how far one file has been planned.
type Position struct {
	Path string
	// Offset counts bytes of text, or the parts of a table.
	Offset int64
	// MidLine says that Offset follows a last line that had no line ending.
	MidLine bool
	Mark    Mark
	// Stamp is the file as it was last planned, and Done says that nothing of it was left.
	Stamp Stamp
	Done  bool
	// Disk is the device of the file's folder.
	Disk uint64
	// Lost says that the file is no longer at Path, and Mourned that its unread rest has been reported.
	Lost, Mourned bool
}

// A Range is a run of whole records in one file, or a fault of the file as a whole.
type Range struct {
	Path       string
	ID         ID
	Disk       uint64
	Mark       Mark
	Start, End int64
	MidLine    bool
	Fault      string
	// Lost says that the file vanished with its text from Start on unread.
	Lost bool
}

// Options tune a Source.
type Options struct {
	// MaxFiles is the most files in one batch.
	MaxFiles int
	// Quiet is how long a file stays unchanged before it is taken to be complete.
	Quiet time.Duration
}

// Defaults returns the options of a source that sets none.
func Defaults() Options { return Options{MaxFiles: 10_000, Quiet: 30 * time.Second} }

// A Source reads files in one format.
type Source[T any] struct {
	path    string
	spec    scan.Spec[T]
	options Options
	moved   listing

	// The rest belongs to Plan.
	input    *input
	tracker  *tracker
	draining bool
}

// New returns a source of the files at path.
func New[T any](path string, spec scan.Spec[T], options Options) *Source[T] {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		path = absolute
	}
	return &Source[T]{path: path, spec: spec, options: options}
}

// Info implements [dstream.Replayable].
func (s *Source[T]) Info() dstream.SourceInfo {
	return dstream.SourceInfo{Name: s.path, LagInBytes: true, Covers: s.covers}
}

// Plan implements [dstream.Replayable].
func (s *Source[T]) Plan(ctx context.Context, at *dstream.Positions[Position], limits dstream.Limits) (offer dstream.Offer[Range], err error) {
	if s.tracker == nil || s.tracker.at != at {
		err = s.start(ctx, at, limits)
	} else {
		err = s.look(ctx, limits)
	}
	if err == nil {
		s.draining = limits.Draining
		offer, err = (&plan[T]{Source: s, limits: limits}).make(ctx)
	}
	if err != nil {
		s.tracker = nil // it has run ahead of the positions, whose changes are now dropped
	}
	return offer, err
}

func (s *Source[T]) start(ctx context.Context, at *dstream.Positions[Position], limits dstream.Limits) error {
	first := s.input == nil
	if first {
		if err := s.check(); err != nil {
			return dstream.Permanent(err)
		}
		var err error
		if s.input, err = resolve(s.path); err != nil {
			return err
		}
	}
	s.tracker = newTracker(s.input, at, limits.Now)
	s.tracker.now, s.tracker.draining = limits.Now, limits.Draining
	err := s.tracker.survey(ctx)
	if err == nil && first && len(s.tracker.byPath) == 0 {
		if err = s.input.explainEmpty(limits.Draining && len(s.tracker.byKey) == 0); err != nil {
			s.input = nil
		}
	}
	return err
}

func (s *Source[T]) check() error {
	switch {
	case s.path == "":
		return errors.New("the input's path is empty: name a file, a folder or a pattern")
	case s.options.MaxFiles < 1:
		return errors.New("MaxFilesPerBatch must be at least 1")
	}
	return s.spec.Err
}

// look updates the picture of the files. A drain keeps the one from its start, unless that proves wrong.
func (s *Source[T]) look(ctx context.Context, limits dstream.Limits) error {
	s.tracker.now, s.tracker.draining = limits.Now, limits.Draining
	switch {
	case !limits.Draining:
		return s.tracker.refresh(ctx)
	case !s.draining || s.tracker.anyStale():
		return s.tracker.survey(ctx)
	}
	return nil
}
