package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/weirstream/weir/internal/fault"
)

const (
	minFetch   = 32 << 10
	firstFetch = 1 << 20 // at most, since the size on the wire is not known yet
	maxFetch   = 4 << 20

	maxDecompressedBatch = 256 << 20
)

func init() {
	if sarama.MaxDecompressedBatchSize == 0 {
		sarama.MaxDecompressedBatchSize = maxDecompressedBatch
	}
}

// ErrRecreated says that a topic is not the one that a range was planned in.
var ErrRecreated = errors.New("the topic was deleted and created again")

// A TrimmedError says that the records before Start have been deleted, and a scan stood at From.
type TrimmedError struct{ From, Start int64 }

func (TrimmedError) Error() string { return "the offsets have been deleted" }

var (
	errNoProgress = errors.New("the broker returns nothing for offsets that it has announced")
	errPastEnd    = errors.New("the offsets are past the end of the broker's log")
	errLegacy     = errors.New("the messages are in a format from before Kafka 0.11, which is not supported")
)

// A Range is the offsets [From, Until) of a partition.
type Range struct {
	Partition   Partition
	TopicID     string // checked if set
	From, Until int64
	Bytes       int64 // an estimate that sizes the first fetch
}

// Scan calls visit with each batch that has records in r, cut down to those records, until it
// returns an error. Nothing in a batch is reused. With [sarama.ReadCommitted], Scan leaves out
// aborted transactions and control batches.
func (c *Client) Scan(ctx context.Context, r Range, isolation sarama.IsolationLevel, visit func(*sarama.RecordBatch) error) error {
	size := min(r.Bytes+r.Bytes/8, firstFetch)
	for r.From < r.Until {
		size = min(max(size, minFetch), maxFetch)
		got, err := retry(ctx, fetchMayRecover, func() (fetched, error) {
			got, err := c.fetch(ctx, r, isolation, int32(size))
			if err != nil {
				c.forget(r.Partition.Topic)
				size = min(2*size, int64(sarama.MaxResponseSize)/2)
			}
			return got, err
		})
		if err != nil {
			return err
		}
		for _, batch := range got.batches {
			clip(batch, r.From, r.Until)
			if len(batch.Records) == 0 {
				continue
			}
			if err := visit(batch); err != nil {
				return err
			}
		}
		size = int64(min(float64(size)*float64(r.Until-got.next)/float64(got.next-r.From), maxFetch))
		r.From = got.next
	}
	return nil
}

func fetchMayRecover(err error) bool {
	return !errors.Is(err, ErrRecreated) && !errors.As(err, new(TrimmedError))
}

// fetched is one reply: its batches, and an offset past the requested one to go on from.
type fetched struct {
	batches []*sarama.RecordBatch
	next    int64
}

func (c *Client) fetch(ctx context.Context, r Range, isolation sarama.IsolationLevel, size int32) (fetched, error) {
	p := r.Partition
	addr, err := c.leader(ctx, p, r.TopicID)
	if err != nil {
		return fetched{}, err
	}
	request := &sarama.FetchRequest{Version: 11, MaxBytes: size, Isolation: isolation, SessionEpoch: -1}
	request.AddBlock(p.Topic, p.Index, r.From, size, -1)
	reply, err := call(ctx, c, addr, (*sarama.Broker).Fetch, request)
	if err != nil {
		return fetched{}, err
	}
	block := reply.GetBlock(p.Topic, p.Index)
	if block == nil {
		return fetched{}, cmp.Or(check(sarama.KError(reply.ErrorCode)), sarama.ErrIncompleteResponse)
	}
	if block.Err == sarama.ErrOffsetOutOfRange {
		return fetched{}, c.whyOutOfRange(ctx, r)
	}
	if err := check(block.Err); err != nil {
		return fetched{}, err
	}
	got, err := unpack(block)
	if err != nil {
		return fetched{}, err
	}
	if got.next <= r.From {
		return fetched{}, errNoProgress
	}
	if isolation == sarama.ReadCommitted {
		got.batches = committed(got.batches, block.AbortedTransactions)
	}
	return got, nil
}

// whyOutOfRange tells deleted records from a leader that is behind, or a topic that is another.
func (c *Client) whyOutOfRange(ctx context.Context, r Range) error {
	c.forget(r.Partition.Topic)
	if _, err := c.leader(ctx, r.Partition, r.TopicID); err != nil {
		return err
	}
	starts, err := c.Offsets(ctx, []Partition{r.Partition}, sarama.OffsetOldest, sarama.ReadUncommitted)
	if err != nil {
		return err
	}
	if start := starts[r.Partition]; r.From < start {
		return TrimmedError{From: r.From, Start: start}
	}
	return errPastEnd
}

// unpack takes the whole batches of a reply.
func unpack(block *sarama.FetchResponseBlock) (got fetched, err error) {
	for _, records := range block.RecordsSet {
		batch := records.RecordBatch
		if batch == nil {
			return fetched{}, fault.Permanent(errLegacy)
		}
		if !batch.PartialTrailingRecord {
			got.batches = append(got.batches, batch)
			got.next = batch.LastOffset() + 1
		}
	}
	if len(block.RecordsSet) == 0 {
		got.next = afterEmptyBatches(block)
	}
	return got, nil
}

// afterEmptyBatches returns the offset that follows a reply whose batches compaction has emptied,
// or 0. sarama drops such batches and keeps their end in a private field; any guess could skip records.
func afterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	next := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if !next.IsValid() || next.IsNil() {
		return 0
	}
	return next.Elem().Int()
}

// committed drops control batches and those of aborted transactions. A producer's batches are
// aborted from the transaction's first offset to the producer's next abort marker.
func committed(batches []*sarama.RecordBatch, aborted []*sarama.AbortedTransaction) []*sarama.RecordBatch {
	slices.SortFunc(aborted, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborting := map[int64]bool{}
	kept := batches[:0]
	for _, batch := range batches {
		for len(aborted) > 0 && aborted[0].FirstOffset <= batch.LastOffset() {
			aborting[aborted[0].ProducerID] = true
			aborted = aborted[1:]
		}
		switch {
		case batch.Control:
			if Ends(batch) == sarama.ControlRecordAbort {
				delete(aborting, batch.ProducerID)
			}
		case !batch.IsTransactional || !aborting[batch.ProducerID]:
			kept = append(kept, batch)
		}
	}
	return kept
}

// Ends says how a control batch ends its producer's transaction.
func Ends(control *sarama.RecordBatch) sarama.ControlRecordType {
	switch key := control.Records[0].Key; string(key[min(2, len(key)):]) { // after a two-byte version
	case "\x00\x00":
		return sarama.ControlRecordAbort
	case "\x00\x01":
		return sarama.ControlRecordCommit
	}
	return sarama.ControlRecordUnknown
}

// clip cuts a batch down to the offsets [from, until).
func clip(batch *sarama.RecordBatch, from, until int64) {
	index := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(batch.Records, offset-batch.FirstOffset, func(r *sarama.Record, delta int64) int {
			return cmp.Compare(r.OffsetDelta, delta)
		})
		return i
	}
	batch.Records = batch.Records[index(from):index(until)]
}

// Timestamp returns the time of a record of a batch, or the zero time if it has none.
func Timestamp(batch *sarama.RecordBatch, record *sarama.Record) time.Time {
	if batch.LogAppendTime {
		return batch.MaxTimestamp.UTC()
	}
	return batch.FirstTimestamp.Add(record.TimestampDelta).UTC()
}
