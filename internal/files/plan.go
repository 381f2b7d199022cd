package files

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/dstream"
)

const (
	// minSplit is the least that is worth a task of its own.
	minSplit = 1 << 20
	// packing is a guess at how much a compressed file grows.
	packing = 5
	// rotationTime is how long a copy of a tracked file waits for the original to be truncated or
	// removed, which would show it to be that file, rotated.
	rotationTime = 5 * time.Second
)

// A plan is the making of one batch's offer.
type plan[T any] struct {
	*Source[T]
	limits dstream.Limits
	offer  dstream.Offer[Range]
}

func (p *plan[T]) make(ctx context.Context) (dstream.Offer[Range], error) {
	for len(p.offer.Splits) == 0 {
		cuts := p.choose(ctx)
		if len(cuts) == 0 {
			break
		}
		if err := runAll(ctx, cuts); err != nil {
			return dstream.Offer[Range]{}, err
		}
		for _, c := range cuts {
			p.apply(c)
		}
	}
	p.mourn()
	p.requeue()
	p.report()
	return p.offer, nil
}

// runAll runs cuts on every core.
func runAll[T any](ctx context.Context, cuts []*cut[T]) error {
	var group errgroup.Group
	var taken atomic.Int64
	for range min(len(cuts), runtime.GOMAXPROCS(0)) {
		group.Go(func() (err error) {
			for i := taken.Add(1); i <= int64(len(cuts)) && err == nil; i = taken.Add(1) {
				err = cuts[i-1].run(ctx)
			}
			return err
		})
	}
	return group.Wait()
}

// choose shares the limits among the files at the front of the queue.
func (p *plan[T]) choose(ctx context.Context) []*cut[T] {
	var cuts []*cut[T]
	var total int64
	rowsLeft := orUnlimited(p.limits.Rows)
	for _, f := range p.tracker.queue {
		if len(cuts) == p.options.MaxFiles || total >= p.limits.Bytes || rowsLeft <= 0 {
			break
		}
		if !p.ready(f) || p.limits.Held[f.key] || p.mayBeRotating(ctx, f) {
			continue
		}
		c := &cut[T]{spec: p.spec, file: f, final: p.final(f), bytes: p.limits.Bytes - total}
		if c.rows = min(rowsLeft, orUnlimited(p.limits.PartitionRows)); c.rows < math.MaxInt64 && p.spec.Table == nil {
			width := rowWidth(ctx, f.Path)
			c.bytes = max(min(c.bytes/width, c.rows), 1) * width
			rowsLeft -= max(min(c.bytes, p.unread(f))/width, 1)
		} else if p.limits.Rows > 0 {
			rowsLeft = 0 // a table's rows are known only once it is cut
		}
		total += min(c.bytes, p.unread(f))
		cuts = append(cuts, c)
	}
	for _, c := range cuts {
		c.piece = max(total/int64(2*max(p.limits.Tasks, 1)), minSplit) // two for each slot, which evens out the ends of files
	}
	return cuts
}

func orUnlimited(limit int64) int64 {
	if limit == 0 {
		return math.MaxInt64
	}
	return limit
}

// final reports whether a file's end, as seen, is to be taken for its true end.
func (p *plan[T]) final(f *file) bool {
	since := f.changed
	if modified := time.Unix(0, f.seen.Modified); !f.growing && modified.Before(since) {
		since = modified
	}
	return p.limits.Draining || p.limits.Now.Sub(since) >= p.options.Quiet
}

// ready reports whether there is reason to open a file.
func (p *plan[T]) ready(f *file) bool {
	return !f.Lost && !f.stale && !f.finished() && f.tried != attempt{f.seen, p.final(f)} &&
		(p.limits.Draining || !p.limits.Now.Before(f.rests))
}

// unread estimates the bytes that are left in a file.
func (p *plan[T]) unread(f *file) int64 {
	size := f.seen.Size
	if packedEnding.MatchString(f.Path[max(len(f.Path)-len(".zst"), 0):]) {
		size *= packing
	}
	return max(size-f.Offset, 1)
}

// mayBeRotating reports whether a new file looks like a copy that rotation has just made.
func (p *plan[T]) mayBeRotating(ctx context.Context, f *file) bool {
	if f.Offset > 0 || p.limits.Draining || p.tracker.surveyed.Sub(f.changed) >= rotationTime {
		return false
	}
	return slices.ContainsFunc(origins(f.Path), func(path string) bool {
		original := p.tracker.byPath[path]
		if original == nil || original.seen.Size == 0 {
			return false
		}
		ours, theirs := sample(ctx, f.Path), sample(ctx, path)
		// An original that is empty or gone has been rotated since the survey.
		return bytes.HasPrefix(theirs, ours) || bytes.HasPrefix(ours, theirs) || !stillThere(ctx, original)
	})
}

func stillThere(ctx context.Context, f *file) bool {
	fit, _ := fitAt(ctx, f.Path, f.Mark)
	return fit == fitsAll
}

// sample returns what can be read of the start of a file's text. Errors are left for its cut to meet.
func sample(ctx context.Context, path string) []byte {
	c, err := open(ctx, path)
	if err != nil {
		return nil
	}
	defer c.close()
	r, err := c.text(0)
	if err != nil {
		return nil
	}
	text, _ := readUpTo(r, 16<<10)
	return text
}

// rowWidth estimates the bytes in a row.
func rowWidth(ctx context.Context, path string) int64 {
	text := sample(ctx, path)
	return int64(max(len(text)/max(bytes.Count(text, []byte{'\n'}), 1), 1))
}

// apply adds a cut to the offer and moves its file past it.
func (p *plan[T]) apply(c *cut[T]) {
	f := c.file
	if f.stale = c.stale; f.stale {
		return
	}
	if c.fault != nil {
		f.faulted = true
		c.splits = []dstream.Split[Range]{{Range: Range{Path: f.Path, Fault: c.fault.Error()}}}
	}
	for _, split := range c.splits {
		split.Partition = f.key
		p.offer.Splits = append(p.offer.Splits, split)
		if c.fault == nil {
			f.Offset, f.Mark, f.MidLine = split.Range.End, split.Range.Mark, c.midLine
		}
	}
	if !c.more {
		f.tried = attempt{f.seen, p.final(f)}
	}
	f.Stamp, f.Disk, f.Done, f.rests = f.seen, cmp.Or(c.disk, f.Disk), c.done, p.limits.Now.Add(c.rest)
	p.tracker.save(f)
}

// requeue drops finished files from the queue, and sends to its back those that have had their
// turn, so that a file that never stops growing does not starve the others.
func (p *plan[T]) requeue() {
	var back []*file
	p.tracker.queue = slices.DeleteFunc(p.tracker.queue, func(f *file) bool {
		if f.queued = !f.Lost && !f.finished(); !f.queued {
			return true
		}
		hadTurn := f.turnEnd < f.seen.Size && max(f.Offset, f.Mark.Length) >= f.turnEnd
		if hadTurn {
			f.turnEnd, back = f.seen.Size, append(back, f)
		}
		return hadTurn
	})
	p.tracker.queue = append(p.tracker.queue, back...)
}

// report fills in the lag, and whether the input has ended. A file that is complete is left out, so
// that it does not hold back event time.
func (p *plan[T]) report() {
	lag := map[string]int64{}
	for _, split := range p.offer.Splits {
		lag[split.Partition] = 0
	}
	for _, f := range p.tracker.recent {
		if f.growing && !f.Lost && !p.final(f) {
			lag[f.key] = 0
		}
	}
	p.offer.Lag, p.offer.Ended = lag, p.limits.Draining
	for _, f := range p.tracker.queue {
		if f.stale || p.ready(f) {
			lag[f.key], p.offer.Ended = p.unread(f), false
		}
	}
}
