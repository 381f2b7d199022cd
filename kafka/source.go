package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/kafkaclient"
	"github.com/weirstream/weir/internal/scan"
)

const vectorRows = 1024

// Values reads the values of messages, each decoded as one record of format. Tombstones have no
// value and give no row.
//
// topics is a name, several with commas between them, or a regular expression that starts with "^".
func Values[T any](cluster Cluster, topics string, format formats.Format[T], options ...Option) dstream.Source[T] {
	return dstream.FromReplayable(valueSource(cluster, topics, format, options...))
}

// Messages is like [Values], but gives whole messages, tombstones included.
func Messages[T any](cluster Cluster, topics string, format formats.Format[T], options ...Option) dstream.Source[Message[T]] {
	return dstream.FromReplayable(messageSource(cluster, topics, format, options...))
}

// source is the [dstream.Replayable] that decodes values as V and makes rows of type T from them.
type source[V, T any] struct {
	*planner
	format formats.Format[V]
	// add appends the row of a record, if it has one.
	add func(rows []T, p kafkaclient.Partition, batch *sarama.RecordBatch, record *sarama.Record, value V) []T
}

func valueSource[T any](cluster Cluster, topics string, format formats.Format[T], options ...Option) *source[T, T] {
	add := func(rows []T, _ kafkaclient.Partition, _ *sarama.RecordBatch, record *sarama.Record, value T) []T {
		if record.Value == nil {
			return rows
		}
		return append(rows, value)
	}
	return &source[T, T]{newPlanner(cluster, topics, options), format, add}
}

func messageSource[T any](cluster Cluster, topics string, format formats.Format[T], options ...Option) *source[T, Message[T]] {
	add := func(rows []Message[T], p kafkaclient.Partition, batch *sarama.RecordBatch, record *sarama.Record, value T) []Message[T] {
		headers := slices.Grow([]Header(nil), len(record.Headers))
		for _, header := range record.Headers {
			headers = append(headers, Header{scan.String(header.Key), slices.Clip(header.Value)})
		}
		return append(rows, Message[T]{
			Topic:     p.Topic,
			Partition: p.Index,
			Offset:    batch.FirstOffset + record.OffsetDelta,
			Time:      kafkaclient.Timestamp(batch, record),
			Key:       slices.Clip(record.Key),
			Value:     value,
			Tombstone: record.Value == nil,
			Headers:   headers,
		})
	}
	return &source[T, Message[T]]{newPlanner(cluster, topics, options), format, add}
}

func (s *source[V, T]) Info() dstream.SourceInfo {
	name := "kafka:" + s.topics.String()
	if s.partitions != nil {
		name += strings.ReplaceAll(fmt.Sprint(s.partitions), " ", ",")
	}
	return dstream.SourceInfo{Name: name, Acknowledges: s.group != "", Keyed: s.equalCounts && s.partitions == nil}
}

func (s *source[V, T]) Read(ctx context.Context, ranges []kafkaclient.Range, out dstream.Emitter[T]) error {
	t := task[V, T]{source: s, out: out, decode: s.format.NewDecoder(), rows: make([]T, 0, vectorRows)}
	for _, r := range ranges {
		if err := t.read(ctx, r); err != nil {
			return err
		}
	}
	return t.flush()
}

func (s *source[V, T]) Committed(ctx context.Context, positions map[string]position) error {
	offsets := map[kafkaclient.Partition]int64{}
	for key, at := range positions {
		if key != startedKey {
			offsets[at.Partition] = at.Offset
		}
	}
	if s.group == "" || len(offsets) == 0 {
		return nil
	}
	if err := s.client.CommitOffsets(ctx, s.group, offsets); err != nil {
		return fmt.Errorf("mirror offsets to group %q: %w", s.group, err)
	}
	return nil
}

func (s *source[V, T]) Close() error { return s.client.Close() }

// A task is one call of Read.
type task[V, T any] struct {
	*source[V, T]
	out    dstream.Emitter[T]
	decode func([]byte) (V, error)
	rows   []T
}

func (t *task[V, T]) read(ctx context.Context, r kafkaclient.Range) error {
	for r.From < r.Until {
		var downstream error // from the format or the job, which need no word about Kafka
		err := t.client.Scan(ctx, r, sarama.ReadCommitted, func(batch *sarama.RecordBatch) error {
			downstream = t.take(r.Partition, batch)
			return downstream
		})
		if err == nil || downstream != nil {
			return downstream
		}
		if r.From, err = t.passLoss(r, err); err != nil {
			return err
		}
	}
	return nil
}

// passLoss returns the offset at which to go on after a scan failed, if it is right to go on.
func (t *task[V, T]) passLoss(r kafkaclient.Range, err error) (resume int64, _ error) {
	var trimmed kafkaclient.TrimmedError
	switch {
	case errors.As(err, &trimmed):
		r.From, r.Until = trimmed.From, min(trimmed.Start, r.Until)
		err = lostOffsets(r.Partition, r.From, r.Until)
	case errors.Is(err, kafkaclient.ErrRecreated):
		err = lostTopic(r.Partition, r.From)
	default:
		return 0, fmt.Errorf("read %s from offset %d: %w", r.Partition, r.From, err)
	}
	if !t.skipLost {
		return 0, stopForLoss(err)
	}
	return r.Until, t.out.Reject(dstream.DeadLetter{Position: locate(r.Partition, r.From), Error: err.Error(), Lost: true})
}

func (t *task[V, T]) take(p kafkaclient.Partition, batch *sarama.RecordBatch) error {
	for _, record := range batch.Records {
		var value V
		if record.Value != nil {
			var err error
			if value, err = t.decode(slices.Clip(record.Value)); err != nil {
				if err := t.reject(locate(p, batch.FirstOffset+record.OffsetDelta), record.Value, err); err != nil {
					return err
				}
				continue
			}
		}
		if t.rows = t.add(t.rows, p, batch, record, value); len(t.rows) == vectorRows {
			if err := t.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *task[V, T]) reject(position string, raw []byte, err error) error {
	if dstream.IsTransient(err) {
		return fmt.Errorf("decode %s: %w", position, err)
	}
	return t.out.Reject(dstream.DeadLetter{Position: position, Error: err.Error(), Raw: raw})
}

func (t *task[V, T]) flush() error {
	rows := t.rows
	t.rows = t.rows[:0]
	if len(rows) == 0 {
		return nil
	}
	return t.out.Emit(rows)
}

func locate(p kafkaclient.Partition, offset int64) string { return fmt.Sprintf("%s@%d", p, offset) }

func lostOffsets(p kafkaclient.Partition, from, until int64) error {
	return fmt.Errorf("%s: offsets %d to %d (%d in all) were deleted before they were read", p, from, until-1, until-from)
}

func lostTopic(p kafkaclient.Partition, from int64) error {
	return fmt.Errorf("%s: the topic has a new id, so it was deleted and created again, and anything from offset %d of the old one is lost", p, from)
}

func stopForLoss(loss error) error {
	return dstream.Permanent(fmt.Errorf("%w; go on with kafka.SkipLost(), or start over with --fresh", loss))
}
