package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/kafkaclient"
)

// Each transaction of a sink also writes to partition 0 of the marker topic:
//
//	ID           -> the Seq of the last part published
//	ID/SEQ/ROW   -> why the broker refused that row, for dead letters that a crash cut off
//
// where ID is the sink's transactional id. The topic is compacted, so a marker never expires, as
// the offsets of a consumer group would.

func (c Cluster) markerTopic() string { return cmp.Or(c.MarkerTopic, "_weir_markers") }

// markerSettings has segments roll early, since only closed ones are compacted.
var markerSettings = map[string]string{"cleanup.policy": "compact", "segment.bytes": strconv.Itoa(16 << 20)}

// A rowID names a row of a part, from 0.
type rowID struct {
	seq uint64
	row int
}

// A ledger is what one output has published.
type ledger struct {
	partition kafkaclient.Partition
	id        string
	published uint64
	refused   map[rowID]string
}

// records returns what a transaction writes that publishes the parts up to seq, less those rows.
func (l *ledger) records(seq uint64, refused map[rowID]string) []kafkaclient.Record {
	now := time.Now().UnixMilli()
	records := []kafkaclient.Record{{Key: []byte(l.id), Value: strconv.AppendUint(nil, seq, 10), Millis: now}}
	for r, reason := range refused {
		records = append(records, kafkaclient.Record{Key: fmt.Appendf(nil, "%s/%d/%d", l.id, r.seq, r.row), Value: []byte(reason), Millis: now})
	}
	return records
}

// load reads the ledger. Earlier producers of its id must have been fenced, so that all of its
// transactions have ended. It follows their commit and abort markers itself, because a
// read-committed scan would stop at any other job's open transaction.
func (l *ledger) load(ctx context.Context, client *kafkaclient.Client) error {
	l.published, l.refused = 0, map[rowID]string{}
	var bounds [2]int64
	for i, query := range []int64{sarama.OffsetOldest, sarama.OffsetNewest} {
		offsets, err := client.Offsets(ctx, []kafkaclient.Partition{l.partition}, query, sarama.ReadUncommitted)
		if err != nil {
			return err
		}
		bounds[i] = offsets[l.partition]
	}
	open := map[int64][]*sarama.Record{} // by producer id
	all := kafkaclient.Range{Partition: l.partition, From: bounds[0], Until: bounds[1], Bytes: 1 << 20}
	err := client.Scan(ctx, all, sarama.ReadUncommitted, func(batch *sarama.RecordBatch) error {
		switch {
		case batch.Control:
			records := open[batch.ProducerID]
			delete(open, batch.ProducerID)
			if kafkaclient.Ends(batch) == sarama.ControlRecordCommit {
				return l.apply(records)
			}
		case !batch.IsTransactional:
			return l.apply(l.own(batch))
		case len(l.own(batch)) > 0:
			open[batch.ProducerID] = append(open[batch.ProducerID], l.own(batch)...)
		}
		return nil
	})
	if err == nil && len(open) > 0 {
		return errors.New("another driver of this checkpoint has a transaction open")
	}
	return err
}

// own returns the records of a batch that belong to this ledger.
func (l *ledger) own(batch *sarama.RecordBatch) (records []*sarama.Record) {
	for _, record := range batch.Records {
		if id, _, _ := bytes.Cut(record.Key, []byte("/")); string(id) == l.id && record.Value != nil {
			records = append(records, record)
		}
	}
	return records
}

func (l *ledger) apply(records []*sarama.Record) (err error) {
	for _, record := range records {
		if string(record.Key) == l.id {
			l.published, err = strconv.ParseUint(string(record.Value), 10, 64)
			continue
		}
		var r rowID
		if _, err := fmt.Sscanf(string(record.Key[len(l.id):]), "/%d/%d", &r.seq, &r.row); err == nil {
			l.refused[r] = string(record.Value)
		}
	}
	return err
}

// check refuses to go on from first if the ledger lacks parts that the checkpoint knows are
// published: it then cannot say whether first is.
func (l *ledger) check(first uint64) error {
	if l.published+1 >= first {
		return nil
	}
	return dstream.Permanent(fmt.Errorf(
		"the checkpoint has published %d parts but %s records %d, so the topic was deleted or this is another cluster; to go on, at the risk of repeating the last batch, write key %s with value %d to that partition",
		first-1, l.partition, l.published, l.id, first-1))
}
