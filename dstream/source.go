package dstream

import (
	"context"
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// A Source is an input of rows, ready for [Read]. Package receivers has the common ones; make your
// own with [FromReplayable] or [FromReceiver].
type Source[T any] struct {
	// attach makes a node the root that reads the source.
	attach func(*plan.Node)
}

// Read returns the stream of a source's rows. Each call is an input of its own, read in parallel
// with the others.
func Read[T any](job *Job, source Source[T]) DStream[T] {
	if source.attach == nil {
		plan.Refuse("the source is a zero value; take one from package receivers")
	}
	n := flow.NewNode[T]()
	n.Job = job.plan()
	source.attach(n)
	return DStream[T](flow.Handle[T](n))
}

// SourceInfo describes a source to the engine.
type SourceInfo struct {
	// Name identifies the source in the checkpoint unless the stream is [DStream.Named]. It names
	// the data, such as an absolute path or a topic, and holds no broker address and no secret.
	Name string
	// Acknowledges says that the source tells a sender when rows are safe, so that the job needs a
	// lasting checkpoint even if it only prints.
	Acknowledges bool
	// OnDriver keeps the source in the driver's process, as standard input needs.
	OnDriver bool
	// Keyed says that the partitions are named "0", "1" and so on, and that rows with equal keys
	// are always in the same one, as [SourcePartitions] needs.
	Keyed bool
	// LagInBytes says that [Offer.Lag] counts bytes and not rows.
	LagInBytes bool
	// Covers, if set, reports whether a file that appeared at an absolute path would be read.
	Covers func(path string) bool
}

// A Replayable is an input that can be read again, such as a file or a Kafka topic. P is the position
// in one of its partitions and R is a range of one; both are stored in the checkpoint, so they need
// exported fields, and may gain fields later. If it is an [io.Closer], each process closes it when
// the job ends. Making one must do no I/O.
type Replayable[T, P, R any] interface {
	Info() SourceInfo
	// Plan runs on the driver before each batch. It chooses the next ranges within limits and
	// advances at past them. After an error its changes to at are dropped, and it is asked again for
	// the next batch, unless the error is [Permanent] or this was the run's first call.
	//
	// Calls of Plan come one at a time, but may run beside those of Read: under a backlog a batch is
	// planned while the one before it runs. If the job stops first, its ranges are planned again.
	Plan(ctx context.Context, at *Positions[P], limits Limits) (Offer[R], error)
	// Read runs on an executor, concurrently with other calls, and gives the same rows every time.
	Read(ctx context.Context, r R, out Emitter[T]) error
}

// A Committer is a [Replayable] that wants to know how far the job has got. Committed runs in the
// background on the driver, with the positions that changed; an error is only logged.
type Committer[P any] interface {
	Committed(ctx context.Context, positions map[string]P) error
}

// Limits bound what a source offers for one batch. A source that has unread input offers some, even
// if the least it can offer is over a limit, and lets no partition starve.
type Limits struct {
	Bytes         int64 // over all partitions; always positive
	Rows          int64 // over all partitions, estimated if need be; 0 for no limit
	PartitionRows int64 // for each partition; 0 for no limit
	// Tasks is how many tasks can run at once. A large partition is worth cutting into that many splits.
	Tasks int
	// Held lists partitions that are ahead in event time and sit out this batch.
	Held map[string]bool
	// Draining asks the source to take the input that existed when Draining was first set as all
	// there is, and to report Ended once it has offered that.
	Draining bool
	Now      time.Time
}

// An Offer is what a source has for one batch.
type Offer[R any] struct {
	// Splits are in reading order within each partition.
	Splits []Split[R]
	// Lag has an entry for each partition that may give rows: how much of it is unread after these
	// splits, in rows unless [SourceInfo.LagInBytes] is set.
	Lag map[string]int64
	// Ended says that nothing follows these splits in this run.
	Ended bool
}

// A Split is a range of one source partition.
type Split[R any] struct {
	Partition string
	Range     R
	Bytes     int64 // the size once decompressed, estimated if need be
}

// An Emitter takes what a [Replayable] reads.
type Emitter[T any] interface {
	// Emit passes rows on; about a thousand at a time is fastest. The caller may reuse the slice
	// afterwards, but not what the rows point to.
	Emit(rows []T) error
	// Reject sets aside a record that cannot be decoded.
	Reject(DeadLetter) error
}
