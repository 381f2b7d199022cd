package driver

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weirstream/weir/internal/plan"
)

// totals is what a run has done, for its closing summary.
type totals struct {
	batches, rows, late int64
	rejected            atomic.Int64 // publishers add to it too
	drained             bool

	letterWarning, lateWarning reminder
}

// hopeless is how many records of a source must fail, with none decoding, to stop a job that has more input.
const hopeless = 100

// tally counts a batch before it is committed.
func (d *Driver) tally(done *execution) error {
	for _, s := range d.sources {
		if err := d.tallySource(s, done); err != nil {
			return err
		}
	}
	t := &d.totals
	var rejected, late int64
	var lateAt *plan.Node
	for node, work := range done.work {
		rejected, late = rejected+work.Rejected, late+work.Late
		if work.Late > 0 {
			lateAt = cmp.Or(lateAt, d.graph.Nodes[node])
		}
	}
	t.batches, t.late = t.batches+1, t.late+late
	t.rejected.Add(rejected)
	if rejected > 0 && t.letterWarning.isDue() {
		d.log.Warn("records were set aside as dead letters", "count", rejected, "folder", d.deadLetterFolder(), "first", done.firstLetter(nil))
	}
	if late > 0 && t.lateWarning.isDue() {
		d.log.Warn("rows came after the watermark and were left out; give the source a longer maximum delay, or read the late rows",
			"count", late, "operator", lateAt.String())
	}
	return nil
}

// A reminder is a warning that is given at most once a minute.
type reminder struct{ last time.Time }

func (r *reminder) isDue() bool {
	if time.Since(r.last) < time.Minute {
		return false
	}
	r.last = time.Now()
	return true
}

// conclude prints the summary of a run that has ended well. A drain that set records aside is an error.
func (d *Driver) conclude() error {
	t := &d.totals
	if d.outboxes == nil {
		return nil // it was only a check
	}
	verb := "stopped after"
	if t.drained {
		verb = "processed"
	}
	summary := []string{fmt.Sprintf("%s %s in %s, %s", verb, count(t.rows, "row"), count(t.batches, "batch"), time.Since(d.started).Round(time.Millisecond))}
	var timers int64
	for _, s := range d.shuffles {
		timers += s.size.Timers
	}
	if timers > 0 && !d.checkpoint.temporary {
		summary = append(summary, count(timers, "open window or timer")+" kept for the next run")
	}
	if t.late > 0 {
		summary = append(summary, count(t.late, "late row"))
	}
	d.notify("%s", strings.Join(summary, "; "))
	if t.rejected.Load() == 0 {
		return nil
	}
	letters := fmt.Sprintf("%s set aside in %s", count(t.rejected.Load(), "dead letter"), d.deadLetterFolder())
	for _, s := range d.sources {
		if t.drained && s.receiver != nil && s.decodesNothing() {
			return fmt.Errorf("%s; %s", s.undecodable(), letters)
		}
	}
	if t.drained {
		return errors.New(letters + "; all other rows were processed")
	}
	d.notify("%s", letters)
	return nil
}

func count(n int64, noun string) string {
	if first, rest, two := strings.Cut(noun, " or "); two && n != 1 {
		return count(n, first) + " or " + english.PluralWord(2, rest, "")
	}
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
