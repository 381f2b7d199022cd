package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/internal/sift"
)

const (
	// batchBytes keeps a record batch well under the 1 MiB that brokers take by default.
	batchBytes = 512 << 10
	// parallelSends is how many partitions are written at once.
	parallelSends = 8
)

// A Record is a message to be sent. A nil Key or Value is sent as null.
type Record struct {
	Key, Value []byte
	Headers    []*sarama.RecordHeader
	Millis     int64 // the timestamp, in Unix milliseconds
}

// Size is about how many bytes a record takes in a batch.
func Size(key, value []byte, headers []*sarama.RecordHeader) int {
	size := 16 + len(key) + len(value)
	for _, header := range headers {
		size += 4 + len(header.Key) + len(header.Value)
	}
	return size
}

// A Refusal is a record that the broker will never take.
type Refusal struct {
	Partition Partition
	Index     int // among the records sent to the partition
	Err       error
}

// A Producer writes transactions under one epoch of a transactional id. Each partition has one
// request in flight, so records keep their order. After an error it is spent: make another, which
// aborts what this one left open. It serves one goroutine.
type Producer struct {
	client      *Client
	name        string
	coordinator string
	id          int64
	epoch       int16
	sequences   map[Partition]*int32
	enlisted    map[Partition]bool // in the open transaction
}

// NewProducer fences every earlier producer of a transactional id. When it returns, their
// transactions have been committed or aborted. The broker aborts one of its own after timeout.
func (c *Client) NewProducer(ctx context.Context, name string, timeout time.Duration) (*Producer, error) {
	p := &Producer{client: c, name: name, sequences: map[Partition]*int32{}, enlisted: map[Partition]bool{}}
	request := &sarama.InitProducerIDRequest{Version: 1, TransactionalID: &name, TransactionTimeout: timeout}
	err := p.coordinate(ctx, func() error {
		reply, err := call(ctx, c, p.coordinator, (*sarama.Broker).InitProducerID, request)
		if err != nil {
			return err
		}
		p.id, p.epoch = reply.ProducerID, reply.ProducerEpoch
		return check(reply.Err)
	})
	if err != nil {
		return nil, fmt.Errorf("claim transactional id %s: %w", name, err)
	}
	return p, nil
}

// coordinate repeats a request to the transaction coordinator while that is busy or moving.
func (p *Producer) coordinate(ctx context.Context, request func() error) error {
	_, err := retry(ctx, coordinatorBusy, func() (_ struct{}, err error) {
		if p.coordinator == "" {
			if p.coordinator, err = p.client.coordinator(ctx, sarama.CoordinatorTransaction, p.name); err != nil {
				return
			}
		}
		if err = request(); err != nil && !errors.Is(err, sarama.ErrConcurrentTransactions) {
			p.coordinator = ""
		}
		return
	})
	return err
}

// Send adds records to the open transaction, and opens one if need be. All but the refused ones
// are on the brokers when it returns.
func (p *Producer) Send(ctx context.Context, records map[Partition][]Record) ([]Refusal, error) {
	partitions := slices.Collect(maps.Keys(records))
	if err := p.enlist(ctx, partitions); err != nil {
		return nil, err
	}
	refusals := make([][]Refusal, len(partitions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelSends)
	for i, partition := range partitions {
		group.Go(func() (err error) {
			if refusals[i], err = p.sendAll(ctx, partition, records[partition]); err != nil {
				return fmt.Errorf("write to %s: %w", partition, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(refusals...), nil
}

// enlist tells the coordinator which partitions the transaction is about to touch.
func (p *Producer) enlist(ctx context.Context, partitions []Partition) error {
	added := map[string][]int32{}
	for _, partition := range partitions {
		if p.sequences[partition] == nil {
			p.sequences[partition] = new(int32)
		}
		if !p.enlisted[partition] {
			p.enlisted[partition] = true
			added[partition.Topic] = append(added[partition.Topic], partition.Index)
		}
	}
	if len(added) == 0 {
		return nil
	}
	request := &sarama.AddPartitionsToTxnRequest{Version: 1, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, TopicPartitions: added}
	return p.coordinate(ctx, func() error {
		reply, err := call(ctx, p.client, p.coordinator, (*sarama.Broker).AddPartitionsToTxn, request)
		if err != nil {
			return err
		}
		for topic, results := range reply.Errors {
			for _, result := range results {
				// A partition that was not attempted only echoes the failure of another.
				if err := check(result.Err); err != nil && result.Err != sarama.ErrOperationNotAttempted {
					return fmt.Errorf("add %s to the transaction: %w", Partition{topic, result.Partition}, err)
				}
			}
		}
		return nil
	})
}

// sendAll writes records to one partition, a batch at a time.
func (p *Producer) sendAll(ctx context.Context, partition Partition, records []Record) (refusals []Refusal, _ error) {
	send := func(batch []Record) error { return p.sendBatch(ctx, partition, batch) }
	for sent := 0; sent < len(records); {
		n := fit(records[sent:])
		refused, err := sift.Write(records[sent:sent+n], send, blamesRecord)
		if err != nil {
			return nil, err
		}
		for _, r := range refused {
			refusals = append(refusals, Refusal{partition, sent + r.Index, r.Err})
		}
		sent += n
	}
	return refusals, nil
}

// blamesRecord reports whether a broker refused a batch for what is in it. It has then neither
// stored the batch nor used up its sequence numbers, and the transaction can go on.
func blamesRecord(err error) bool {
	return isAny(err, sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge, sarama.ErrInvalidRecord, sarama.ErrInvalidTimestamp)
}

// fit returns how many records, at least one, make a batch.
func fit(records []Record) int {
	size := 0
	for i, r := range records {
		if size += Size(r.Key, r.Value, r.Headers); size > batchBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

func (p *Producer) sendBatch(ctx context.Context, partition Partition, records []Record) error {
	sequence := p.sequences[partition]
	request := &sarama.ProduceRequest{
		Version:         7,
		TransactionalID: &p.name,
		RequiredAcks:    sarama.WaitForAll,
		Timeout:         int32(p.client.config.Producer.Timeout.Milliseconds()),
	}
	request.AddBatch(partition.Topic, partition.Index, p.newBatch(records, *sequence))
	// The sequence number lets a new leader drop a batch that the old one had already stored.
	again := func(err error) bool { return leaderMoved(err) || coordinatorBusy(err) }
	_, err := retry(ctx, again, func() (struct{}, error) {
		err := p.produce(ctx, partition, request)
		if leaderMoved(err) {
			p.client.forget(partition.Topic)
		}
		return struct{}{}, err
	})
	if err == nil {
		*sequence = (*sequence + int32(len(records))) & math.MaxInt32
	}
	return err
}

func (p *Producer) produce(ctx context.Context, partition Partition, request *sarama.ProduceRequest) error {
	addr, err := p.client.leader(ctx, partition, "")
	if err != nil {
		return err
	}
	reply, err := call(ctx, p.client, addr, (*sarama.Broker).Produce, request)
	if err != nil {
		return err
	}
	block := reply.GetBlock(partition.Topic, partition.Index)
	if block == nil {
		return sarama.ErrIncompleteResponse
	}
	return check(block.Err)
}

func (p *Producer) newBatch(records []Record, sequence int32) *sarama.RecordBatch {
	first, latest := records[0].Millis, records[0].Millis
	wire := make([]sarama.Record, len(records))
	pointers := make([]*sarama.Record, len(records))
	for i, r := range records {
		latest = max(latest, r.Millis)
		wire[i] = sarama.Record{
			Key: r.Key, Value: r.Value, Headers: r.Headers,
			OffsetDelta:    int64(i),
			TimestampDelta: time.Duration(r.Millis-first) * time.Millisecond,
		}
		pointers[i] = &wire[i]
	}
	return &sarama.RecordBatch{
		Version:          2,
		Codec:            p.client.config.Producer.Compression,
		CompressionLevel: p.client.config.Producer.CompressionLevel,
		IsTransactional:  true,
		ProducerID:       p.id,
		ProducerEpoch:    p.epoch,
		FirstSequence:    sequence,
		FirstTimestamp:   time.UnixMilli(first),
		MaxTimestamp:     time.UnixMilli(latest),
		LastOffsetDelta:  int32(len(records) - 1),
		Records:          pointers,

		PartitionLeaderEpoch: -1,
	}
}

// Commit commits the open transaction. After an error, it may or may not have been committed.
func (p *Producer) Commit(ctx context.Context) error {
	clear(p.enlisted)
	request := &sarama.EndTxnRequest{Version: 1, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, TransactionResult: true}
	return p.coordinate(ctx, func() error {
		reply, err := call(ctx, p.client, p.coordinator, (*sarama.Broker).EndTxn, request)
		if err != nil {
			return err
		}
		return check(reply.Err)
	})
}
