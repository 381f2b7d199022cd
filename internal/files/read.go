package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/scan"
)

// maxCounted is how much text is read again to give a bad record's line instead of its offset.
const maxCounted = 64 << 20

// Read implements [dstream.Replayable].
func (s *Source[T]) Read(ctx context.Context, r Range, out dstream.Emitter[T]) error {
	if r.Fault != "" {
		return out.Reject(dstream.DeadLetter{Position: r.Path, Error: r.Fault})
	}
	if r.Lost {
		return s.reportLost(r, out)
	}
	c, err := locate(ctx, r, nil)
	if c == nil { // one search may run in the midst of a rotation
		c, err = locate(ctx, r, s.moved.find(s.path, r.ID))
	}
	if c == nil {
		return s.missing(ctx, r, err, out)
	}
	defer c.close()
	if s.spec.Table != nil {
		c.size = r.Mark.Length
		err = s.spec.Table.Read(c.raw(), int(r.Start), int(r.End), emitTo(out, r.Path, func(*scan.Bad) {}))
	} else {
		err = s.readText(c, r, out)
	}
	if err != nil || c.compressed() {
		return err
	}
	if fit, err := c.fit(r.Mark); fit != fitsAll { // truncated and written anew, so the rows may be a mix
		return cmp.Or(err, changedError(r.Path))
	}
	return nil
}

func (s *Source[T]) readText(c *content, r Range, out dstream.Emitter[T]) error {
	head, err := c.textBetween(0, r.End)
	if err != nil {
		return err
	}
	body, err := s.spec.ReadHeader(head, true)
	if err != nil {
		return fmt.Errorf("%s: %w", r.Path, err)
	}
	text, err := c.textBetween(r.Start, r.End)
	if err != nil {
		return err
	}
	linesBefore := sync.OnceValues(func() (int64, bool) { return c.linesBefore(r.Start) })
	return s.spec.ScanBody(text, r.End-r.Start, body, r.MidLine, emitTo(out, r.Path, func(bad *scan.Bad) {
		lines, known := linesBefore()
		bad.Line += lines
		if !known {
			bad.Line, bad.Offset = 0, bad.Offset+r.Start+c.textStart()
		}
	}))
}

// emitTo passes rows and bad records on. place turns a position in a range into one in its file.
func emitTo[T any](out dstream.Emitter[T], path string, place func(*scan.Bad)) scan.Emit[T] {
	return func(rows []T, bad []scan.Bad) error {
		for _, b := range bad {
			place(&b)
			if err := out.Reject(dstream.DeadLetter{Position: b.Position(path), Error: b.Err.Error(), Raw: b.Raw}); err != nil {
				return err
			}
		}
		if len(rows) == 0 {
			return nil
		}
		return out.Emit(rows)
	}
}

// linesBefore counts the lines ahead of an offset, if that is cheap.
func (c *content) linesBefore(offset int64) (lines int64, known bool) {
	if offset > maxCounted {
		return 0, false
	}
	r, err := c.textBetween(0, offset)
	if err == nil {
		_, err = io.Copy((*lineCounter)(&lines), r)
	}
	return lines, err == nil
}

type lineCounter int64

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(scan.Lines(scan.String(p)))
	return len(p), nil
}

// locate opens the file that a range was planned in, which may have been rotated since, or moved to one of
// the paths elsewhere. If it finds none, an error says that it could not look everywhere.
func locate(ctx context.Context, r Range, elsewhere []string) (*content, error) {
	c, doubt := openIfFits(ctx, r.Path, r.Mark)
	if c != nil {
		return c, nil
	}
	neighbours, err := entries(filepath.Dir(r.Path))
	if !errors.Is(err, fs.ErrNotExist) {
		doubt = cmp.Or(doubt, err)
	}
	related := func(origin string) bool { return origin == r.Path || origin == family(r.Path) }
	for _, path := range append(neighbours, elsewhere...) {
		stamp, _, err := stampOf(path)
		if err == nil && stamp.ID == r.ID || slices.ContainsFunc(origins(path), related) {
			if c, err = openIfFits(ctx, path, r.Mark); c != nil {
				return c, nil
			}
		} else if errors.Is(err, fs.ErrPermission) {
			continue // a link that leads out of reach, and has nothing to do with the file
		}
		doubt = cmp.Or(doubt, err)
	}
	return nil, doubt
}

// openIfFits returns nil and no error if there is no file at path, or another one.
func openIfFits(ctx context.Context, path string, mark Mark) (*content, error) {
	if _, ok, err := stampOf(path); !ok {
		return nil, err
	}
	c, err := open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	fit, err := c.fit(mark)
	if fit != fitsAll {
		c.close()
		return nil, err
	}
	return c, nil
}
