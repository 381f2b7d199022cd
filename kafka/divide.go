package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/kafkaclient"
)

const (
	// minSplitBytes is the least that is worth a task of its own when a partition is cut.
	minSplitBytes = 2 << 20

	sampleBytes   = 32 << 10
	sampleOffsets = 10_000
	resampleEvery = 10 * time.Second
	// assumedSize stands in for the size of a message until one has been seen.
	assumedSize = 1 << 10
)

// A sample is the mean size of some of a topic's messages. Brokers tell only offsets, and limits
// count bytes.
type sample struct {
	size  int64
	taken time.Time
}

var errSampled = errors.New("the sample is complete")

// sampleSizes measures the next messages of each topic that has some and no recent sample.
func (p *planner) sampleSizes(ctx context.Context, cursors []*cursor, now time.Time) error {
	for _, c := range cursors {
		if old, ok := p.sizes[c.Partition.Topic]; c.unread() == 0 || ok && now.Sub(old.taken) < resampleEvery {
			continue
		}
		var bytes, count int64
		r := kafkaclient.Range{Partition: c.Partition, From: c.Offset, Until: c.Offset + min(c.unread(), sampleOffsets)}
		err := p.client.Scan(ctx, r, sarama.ReadCommitted, func(batch *sarama.RecordBatch) error {
			for _, record := range batch.Records {
				bytes += int64(kafkaclient.Size(record.Key, record.Value, record.Headers))
			}
			count += int64(len(batch.Records))
			if bytes >= sampleBytes {
				return errSampled
			}
			return nil
		})
		if err != nil && !errors.Is(err, errSampled) && !errors.As(err, new(kafkaclient.TrimmedError)) {
			return fmt.Errorf("read %s from offset %d: %w", c.Partition, c.Offset, err)
		}
		if count > 0 {
			p.sizes[c.Partition.Topic] = sample{bytes / count, now}
		}
	}
	return nil
}

func (p *planner) messageSize(c *cursor) int64 {
	if s, ok := p.sizes[c.Partition.Topic]; ok {
		return s.size
	}
	return assumedSize
}

// splitName is what the engine calls a cursor's partition. It keeps watermarks and places tasks by it.
func (p *planner) splitName(c *cursor) string {
	if p.coPartitioned {
		return strconv.Itoa(int(c.Partition.Index))
	}
	return c.Partition.String()
}

// divide shares the limits among the cursors in proportion to what each has unread, so that they
// advance through time together, and moves them past what it offers.
func (p *planner) divide(cursors []*cursor, limits dstream.Limits) dstream.Offer[[]kafkaclient.Range] {
	share, bytes := p.share(cursors, limits)
	splitBytes := max(bytes/int64(max(limits.Tasks, 1)), minSplitBytes)
	offer := dstream.Offer[[]kafkaclient.Range]{Lag: map[string]int64{}}
	last := map[string]int{} // the index of each name's latest split
	add := func(name string, r kafkaclient.Range, join bool) {
		if _, ok := last[name]; !ok || !join {
			last[name] = len(offer.Splits)
			offer.Splits = append(offer.Splits, dstream.Split[[]kafkaclient.Range]{Partition: name})
		}
		split := &offer.Splits[last[name]]
		split.Range, split.Bytes = append(split.Range, r), split.Bytes+r.Bytes
	}
	for _, c := range cursors {
		name := p.splitName(c)
		if c.lost.From < c.lost.Until {
			add(name, c.lost, true)
		}
		count := int64(math.Ceil(share * float64(allowed(c, name, limits))))
		pieces := min(max((count*p.messageSize(c)+splitBytes/2)/splitBytes, 1), count)
		for piece := range pieces {
			n := count / (pieces - piece)
			r := kafkaclient.Range{Partition: c.Partition, TopicID: c.TopicID, From: c.Offset, Until: c.Offset + n, Bytes: n * p.messageSize(c)}
			add(name, r, piece == 0 || p.coPartitioned)
			c.Offset, count = r.Until, count-n
		}
		offer.Lag[name] += c.unread()
	}
	return offer
}

// share returns the fraction of the allowed offsets that fits the limits, and the bytes in it.
func (p *planner) share(cursors []*cursor, limits dstream.Limits) (fraction float64, bytes int64) {
	var rows int64
	for _, c := range cursors {
		n := allowed(c, p.splitName(c), limits)
		rows, bytes = rows+n, bytes+n*p.messageSize(c)
	}
	fraction = min(1, float64(limits.Bytes)/float64(bytes))
	if limits.Rows > 0 {
		fraction = min(fraction, float64(limits.Rows)/float64(rows))
	}
	return fraction, int64(fraction * float64(bytes))
}

// allowed is how many offsets a cursor may offer, whatever the others do.
func allowed(c *cursor, name string, limits dstream.Limits) int64 {
	switch {
	case limits.Held[name]:
		return 0
	case limits.PartitionRows > 0:
		return min(c.unread(), limits.PartitionRows)
	}
	return c.unread()
}
