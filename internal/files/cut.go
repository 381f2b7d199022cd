package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/scan"
)

// restPerByte spaces out the looks at a file that has to be read from its start each time.
const restPerByte = 50 * time.Nanosecond

// A cut divides what is unread of one file into splits. It leaves the file's record as it is.
type cut[T any] struct {
	spec        scan.Spec[T]
	file        *file
	final       bool  // nothing more will be written, so take the last line even with no line ending
	bytes, rows int64 // how much to take
	piece       int64 // the size to aim at for a split

	disk    uint64 // of the file's folder
	splits  []dstream.Split[Range]
	midLine bool          // the last split ends with no line ending
	more    bool          // the limits left something that could be read now
	done    bool          // nothing is left
	stale   bool          // the file is not the one that was seen
	fault   error         // why the file is set aside
	rest    time.Duration // how long to leave the file alone
}

func (c *cut[T]) run(ctx context.Context) error {
	content, err := open(ctx, c.file.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.stale = true
		return nil
	case errors.Is(err, fs.ErrPermission): // not done, so the next run tries again
		if c.final || !c.file.faulted {
			c.fault = err
		}
		return nil
	case err != nil:
		return err
	}
	defer content.close()
	if c.stale, err = c.changed(content); c.stale || err != nil {
		return err
	}
	c.disk = diskOf(filepath.Dir(c.file.Path))
	c.final = c.final && content.size == c.file.seen.Size
	content.size = c.file.seen.Size
	content.head = content.head[:min(int64(len(content.head)), content.size)]
	return c.judge(c.divide(content))
}

// changed reports whether the open file is not the one that was seen, or has been truncated.
func (c *cut[T]) changed(content *content) (bool, error) {
	stamp, _, err := stampOf(c.file.Path)
	if err != nil || stamp.ID != c.file.seen.ID || content.size < c.file.seen.Size {
		return true, err
	}
	fit, err := content.fit(c.file.Mark)
	return fit != fitsAll, err
}

// judge decides what comes of an error. A fault that more bytes may cure waits for the file to be
// final, and so does any fault after a file's first, or each append would be reported.
func (c *cut[T]) judge(err error) error {
	if err == nil || isIO(err) {
		return err
	}
	c.splits, c.more, c.done = nil, false, false
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = scan.ErrIncomplete
	}
	curable := errors.Is(err, scan.ErrIncomplete) || errors.Is(err, scan.ErrMore)
	if c.final || !curable && !c.file.faulted {
		c.fault, c.done = fmt.Errorf("the file is set aside until it changes: %w", err), true
	}
	return nil
}

func (c *cut[T]) divide(content *content) error {
	if content.size == 0 {
		c.done = true
		return nil
	}
	if c.spec.Table != nil {
		return c.divideTable(content)
	}
	if err := content.checkText(); err != nil {
		return err
	}
	if !content.seekable() {
		c.rest = (time.Duration(content.size) * restPerByte).Truncate(100 * time.Millisecond)
	}
	whole := c.final || content.compressed() // an archive that can be read to its end is complete
	r, err := content.text(0)
	if err != nil {
		return err
	}
	body, err := c.spec.ReadHeader(r, whole)
	if err != nil {
		return err
	}
	start := max(c.file.Offset, int64(body.Start))
	if content.seekable() {
		return c.divideText(content, start, body.Delimiter)
	}
	return c.takeStream(content, start, body.Delimiter, whole)
}

// takeStream makes one split of a file that can only be read from its start. Reading it through
// first shows that it is whole, so that no row comes from an archive that is corrupt.
func (c *cut[T]) takeStream(content *content, start int64, delimiter byte, whole bool) error {
	r, err := content.text(start)
	if err != nil {
		return err
	}
	ends, midLine, err := scan.Ends(r, delimiter, whole, []int64{maxUnpacked})
	c.midLine, c.done = midLine, whole
	switch {
	case err != nil || len(ends) == 0:
		return err
	case ends[0] >= maxUnpacked:
		return fmt.Errorf("it unpacks to more than the limit of %d GiB: divide it", maxUnpacked>>30)
	}
	return c.add(content, start, start+ends[0], content.size, ends[0])
}

// divideText makes splits of about equal size.
func (c *cut[T]) divideText(content *content, start int64, delimiter byte) error {
	base := content.textStart()
	text := io.NewSectionReader(content, base+start, max(content.size-base-start, 0))
	take := min(c.bytes, text.Size())
	targets := make([]int64, max((take+c.piece/2)/c.piece, 1))
	for i := range targets {
		targets[i] = max(take*int64(i+1)/int64(len(targets)), 1)
	}
	var ends []int64
	var err error
	if delimiter == 0 {
		ends, c.midLine, err = lineEnds(text, c.final, targets)
	} else { // a newline may lie within quotes, which only reading from a known record can tell
		ends, c.midLine, err = scan.Ends(text, delimiter, c.final, targets)
	}
	var last int64
	for _, end := range ends {
		err = errors.Join(err, c.add(content, start+last, start+end, base+start+end, end-last))
		last = end
	}
	c.done = last == text.Size()
	c.more = !c.done && last >= take
	return err
}

// lineEnds is scan.Ends for lines, which reads only around the targets.
func lineEnds(text *io.SectionReader, final bool, targets []int64) (ends []int64, midLine bool, err error) {
	limit, err := lastLineEnd(text)
	if err != nil {
		return nil, false, err
	}
	var last int64
	for _, target := range targets {
		end := limit
		if target < limit {
			next, _, err := scan.Ends(io.NewSectionReader(text, target-1, limit-target+1), 0, true, []int64{1})
			if err != nil || len(next) == 0 {
				return ends, false, err
			}
			end = target - 1 + next[0]
		} else if final && target > limit {
			end, midLine = text.Size(), true
		}
		if end > last {
			ends, last = append(ends, end), end
		}
	}
	return ends, midLine, nil
}

// lastLineEnd returns the offset after the last newline, or 0.
func lastLineEnd(text *io.SectionReader) (int64, error) {
	block := make([]byte, min(text.Size(), 1<<10))
	for end := text.Size(); end > 0; end -= int64(len(block)) {
		start := max(end-int64(len(block)), 0)
		n, err := text.ReadAt(block[:end-start], start)
		if isIO(err) {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
	}
	return 0, nil
}

// divideTable makes splits of whole parts.
func (c *cut[T]) divideTable(content *content) error {
	parts, err := c.spec.Table.Parts(content.raw())
	if err != nil {
		return err
	}
	start, end := c.file.Offset, c.file.Offset
	var taken scan.Part
	var size int64
	for c.more = end < int64(len(parts)); c.more; {
		part := parts[end]
		end, size = end+1, size+part.Bytes
		taken = scan.Part{Bytes: taken.Bytes + part.Bytes, Rows: taken.Rows + part.Rows}
		c.more = end < int64(len(parts))
		full := taken.Bytes >= c.bytes || taken.Rows >= c.rows
		if size >= c.piece || full || !c.more {
			if err := c.add(content, start, end, content.size, size); err != nil || full {
				c.done = !c.more
				return err
			}
			start, size = end, 0
		}
	}
	c.done = true
	return nil
}

// add makes a split of a range that lies within the first marked bytes of the file.
func (c *cut[T]) add(content *content, start, end, marked, size int64) error {
	mark, err := markOf(content.raw(), marked)
	c.stale = c.stale || mark.Length != marked // truncated just now
	r := Range{Path: c.file.Path, ID: c.file.seen.ID, Disk: c.disk, Mark: mark, Start: start, End: end}
	r.MidLine = c.file.MidLine && start == c.file.Offset
	c.splits = append(c.splits, dstream.Split[Range]{Range: r, Bytes: size})
	return err
}
