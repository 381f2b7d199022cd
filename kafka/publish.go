package kafka

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/IBM/sarama"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/kafkaclient"
)

// sendBytes is how much is gathered from parts before it is sent.
const sendBytes = 8 << 20

// brokersLongestTimeout is the default of transaction.max.timeout.ms.
const brokersLongestTimeout = 15 * time.Minute

// A publisher writes each delivery in a transaction, together with its ledger.
//
// The ledger in memory is right for as long as the producer works, because whoever else publishes
// for this output fences the producer first. A driver that was frozen therefore fails, claims the
// id again, reloads the ledger and finds its delivery done; its successor then does likewise.
type publisher struct {
	client   *kafkaclient.Client
	topic    string
	timeout  time.Duration // of a transaction
	ledger   ledger
	producer *kafkaclient.Producer // nil until the first delivery, and after an error
}

func openPublisher(ctx context.Context, cluster Cluster, topic string, output dstream.Output) (dstream.Publisher, error) {
	p := &publisher{
		client:  cluster.client(),
		topic:   topic,
		timeout: cluster.config().Producer.Transaction.Timeout,
		ledger: ledger{
			partition: kafkaclient.Partition{Topic: cluster.markerTopic()},
			id:        fmt.Sprintf("weir-%s-%d", output.Checkpoint, output.ID),
		},
	}
	_, err := p.client.Describe(ctx, topic)
	if err == nil {
		if err = p.client.Create(ctx, cluster.markerTopic(), 1, markerSettings); err != nil {
			err = fmt.Errorf("create the marker topic %q (or have it created, with cleanup.policy=compact): %w", cluster.markerTopic(), err)
		}
	}
	if err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

func (p *publisher) Close() error { return p.client.Close() }

func (p *publisher) Publish(ctx context.Context, delivery dstream.Delivery) (err error) {
	defer func() {
		if err != nil {
			p.producer = nil
		}
	}()
	if p.producer == nil || p.ledger.check(delivery.First) != nil {
		if err := p.claim(ctx); err != nil {
			return err
		}
	}
	if err := p.ledger.check(delivery.First); err != nil {
		return err
	}
	topics, err := p.client.Describe(ctx, p.topic, p.ledger.partition.Topic)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if topic.Name == p.topic {
			err = p.write(ctx, delivery, int32(len(topic.Leaders)))
		}
	}
	return err
}

// claim fences earlier producers, and only then reads what they published.
func (p *publisher) claim(ctx context.Context) (err error) {
	if p.producer, err = p.client.NewProducer(ctx, p.ledger.id, p.timeout); err != nil {
		return err
	}
	if err := p.ledger.load(ctx, p.client); err != nil {
		return fmt.Errorf("read markers from %s: %w", p.ledger.partition, err)
	}
	return nil
}

func (p *publisher) write(ctx context.Context, delivery dstream.Delivery, partitions int32) (err error) {
	maps.DeleteFunc(p.ledger.refused, func(r rowID, _ string) bool { return r.seq < delivery.First })
	t := p.begin(partitions, delivery.Reject)
	defer func() {
		if err != nil && time.Since(t.began) > p.timeout { // one part takes that long, and would again
			p.timeout = max(min(2*p.timeout, brokersLongestTimeout), p.timeout)
		}
	}()
	for part, err := range delivery.Parts {
		if err != nil {
			return err
		}
		records, err := decodePart(part)
		if err != nil {
			return err
		}
		if part.Seq <= p.ledger.published {
			p.rejectAgain(part.Seq, records, delivery.Reject)
			continue
		}
		if err := t.add(ctx, part, records); err != nil {
			return err
		}
		// A long delivery takes several transactions, so that none of them times out.
		if part.Seq == delivery.Last || time.Since(t.began) > p.timeout/4 {
			if err := t.commit(ctx, part.Seq); err != nil {
				return err
			}
			t = p.begin(partitions, delivery.Reject)
		}
	}
	return nil
}

// rejectAgain reports the rows that were refused when a part was published.
func (p *publisher) rejectAgain(seq uint64, records []kafkaclient.Record, reject func(dstream.DeadLetter)) {
	for row, record := range records {
		if reason, ok := p.ledger.refused[rowID{seq, row}]; ok {
			reject(p.deadLetter(rowID{seq, row}, record, reason))
		}
	}
}

func (p *publisher) deadLetter(r rowID, record kafkaclient.Record, reason string) dstream.DeadLetter {
	position := fmt.Sprintf("%s, part %d, row %d", p.topic, r.seq, r.row+1)
	if record.Key != nil {
		position += fmt.Sprintf(", key %q", record.Key)
	}
	return dstream.DeadLetter{Position: position, Error: reason, Raw: record.Value}
}

// A transaction sorts the rows of consecutive parts by partition and sends them.
type transaction struct {
	*publisher
	partitions int32
	reject     func(dstream.DeadLetter)
	began      time.Time
	refused    map[rowID]string

	unsent      map[kafkaclient.Partition][]kafkaclient.Record
	unsentRows  map[kafkaclient.Partition][]rowID
	unsentBytes int
}

func (p *publisher) begin(partitions int32, reject func(dstream.DeadLetter)) *transaction {
	return &transaction{
		publisher:  p,
		partitions: partitions,
		reject:     reject,
		began:      time.Now(),
		refused:    map[rowID]string{},
		unsent:     map[kafkaclient.Partition][]kafkaclient.Record{},
		unsentRows: map[kafkaclient.Partition][]rowID{},
	}
}

func (t *transaction) add(ctx context.Context, part dstream.Part, records []kafkaclient.Record) (err error) {
	partitioner := sarama.NewMurmur2Partitioner(t.topic)
	var key sarama.ByteEncoder
	keyed := sarama.ProducerMessage{Key: &key}
	for row, record := range records {
		// Rows without keys stay together, in order, and parts take turns at the partitions.
		to := kafkaclient.Partition{Topic: t.topic, Index: int32(part.Seq % uint64(t.partitions))}
		if key = record.Key; key != nil {
			if to.Index, err = partitioner.Partition(&keyed, t.partitions); err != nil {
				return err
			}
		}
		t.unsent[to] = append(t.unsent[to], record)
		t.unsentRows[to] = append(t.unsentRows[to], rowID{part.Seq, row})
	}
	if t.unsentBytes += len(part.Data); t.unsentBytes < sendBytes {
		return nil
	}
	return t.send(ctx)
}

func (t *transaction) send(ctx context.Context) error {
	refusals, err := t.producer.Send(ctx, t.unsent)
	if err != nil {
		return err
	}
	for _, refusal := range refusals {
		r := t.unsentRows[refusal.Partition][refusal.Index]
		t.refused[r] = refusal.Err.Error()
		t.reject(t.deadLetter(r, t.unsent[refusal.Partition][refusal.Index], t.refused[r]))
	}
	clear(t.unsent)
	clear(t.unsentRows)
	t.unsentBytes = 0
	return nil
}

func (t *transaction) commit(ctx context.Context, seq uint64) error {
	if err := t.send(ctx); err != nil {
		return err
	}
	markers := map[kafkaclient.Partition][]kafkaclient.Record{t.ledger.partition: t.ledger.records(seq, t.refused)}
	refusals, err := t.producer.Send(ctx, markers)
	if err != nil {
		return err
	}
	if len(refusals) > 0 {
		return fmt.Errorf("write a marker to %s: %w", t.ledger.partition, refusals[0].Err)
	}
	if err := t.producer.Commit(ctx); err != nil {
		return fmt.Errorf("commit the transaction: %w", err)
	}
	t.ledger.published = seq
	maps.Copy(t.ledger.refused, t.refused)
	return nil
}
