package kafka

import (
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/IBM/sarama"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/kafkaclient"
)

// A position is the next offset to read in a partition.
type position struct {
	Partition kafkaclient.Partition
	TopicID   string
	Offset    int64
}

// startedKey holds an empty position once StartAt has been applied, even if there was no partition
// to apply it to.
const startedKey = "*"

// A cursor is a partition while a batch is planned.
type cursor struct {
	position
	start, end int64 // of what the broker can give, read-committed
	stop       int64 // where this run ends; math.MaxInt64 if it does not, or not yet
	// lost, if it is not empty, is a range that is gone. A task reads it only to report that.
	lost kafkaclient.Range
}

func (c *cursor) unread() int64 { return max(min(c.end, c.stop)-c.Offset, 0) }

// A planner chooses offset ranges, on the driver.
type planner struct {
	options
	client *kafkaclient.Client
	topics *topicSet
	sizes  map[string]sample // by topic
	// stops has the offsets that EndAt has come to, and drainEnds the ends when draining began.
	stops, drainEnds map[kafkaclient.Partition]int64
}

func newPlanner(cluster Cluster, topics string, opts []Option) *planner {
	p := &planner{
		options: options{start: Earliest()},
		client:  cluster.client(),
		topics:  parseTopics(topics, cluster.markerTopic()),
		sizes:   map[string]sample{},
		stops:   map[kafkaclient.Partition]int64{},
	}
	for _, opt := range opts {
		opt(&p.options)
	}
	return p
}

func (p *planner) Plan(ctx context.Context, at *dstream.Positions[position], limits dstream.Limits) (offer dstream.Offer[[]kafkaclient.Range], err error) {
	cursors, err := p.survey(ctx, limits.Now)
	if err != nil {
		return offer, err
	}
	if err := p.place(ctx, cursors, at); err != nil {
		return offer, err
	}
	if err := p.bound(ctx, cursors, limits); err != nil {
		return offer, err
	}
	if err := p.sampleSizes(ctx, cursors, limits.Now); err != nil {
		return offer, err
	}
	offer = p.divide(cursors, limits)
	offer.Ended = limits.Draining || p.end != nil
	for _, c := range cursors {
		key := c.Partition.String()
		if old, ok := at.Get(key); !ok || old != c.position {
			at.Set(key, c.position)
		}
		offer.Ended = offer.Ended && c.Offset >= c.stop
	}
	return offer, nil
}

// survey finds the partitions and what each of them holds.
func (p *planner) survey(ctx context.Context, now time.Time) ([]*cursor, error) {
	topics, err := p.topics.describe(ctx, p.client, now)
	if err != nil {
		return nil, err
	}
	cursors, err := p.choose(topics)
	if err != nil {
		return nil, err
	}
	starts, err := p.client.Offsets(ctx, partitionsOf(cursors), sarama.OffsetOldest, sarama.ReadCommitted)
	if err != nil {
		return nil, err
	}
	ends, err := p.client.Offsets(ctx, partitionsOf(cursors), sarama.OffsetNewest, sarama.ReadCommitted)
	if err != nil {
		return nil, err
	}
	for _, c := range cursors {
		c.start, c.end = starts[c.Partition], ends[c.Partition]
	}
	return cursors, nil
}

func partitionsOf(cursors []*cursor) []kafkaclient.Partition {
	partitions := make([]kafkaclient.Partition, len(cursors))
	for i, c := range cursors {
		partitions[i] = c.Partition
	}
	return partitions
}

// place sets each cursor's offset from the checkpoint, or from StartAt the first time.
func (p *planner) place(ctx context.Context, cursors []*cursor, at *dstream.Positions[position]) (err error) {
	var first map[kafkaclient.Partition]int64
	if _, started := at.Get(startedKey); !started {
		if first, err = p.resolve(ctx, p.start, cursors, true); err != nil {
			return err
		}
		at.Set(startedKey, position{})
	}
	for _, c := range cursors {
		saved, ok := at.Get(c.Partition.String())
		if !ok {
			saved = c.position
			if saved.Offset, ok = first[c.Partition]; !ok {
				saved.Offset = c.start
			}
		}
		if err := p.resume(c, saved); err != nil {
			return err
		}
	}
	return nil
}

// resume moves a cursor to a saved position, if the broker still has it.
func (p *planner) resume(c *cursor, saved position) error {
	lost := kafkaclient.Range{Partition: c.Partition, TopicID: c.TopicID, From: saved.Offset}
	var loss error
	switch {
	case !kafkaclient.SameTopic(saved.TopicID, c.TopicID):
		loss, lost.Until = lostTopic(c.Partition, saved.Offset), saved.Offset+1
		lost.TopicID = "deleted" // not the old id, which an executor may still take for the topic's
	case saved.Offset < c.start:
		loss, lost.Until = lostOffsets(c.Partition, saved.Offset, c.start), c.start
	case saved.Offset > c.end:
		return fmt.Errorf("%s: the job is at offset %d but the broker's log ends at %d; wait for its replicas to catch up, or start over with --fresh",
			c.Partition, saved.Offset, c.end)
	default:
		c.Offset = saved.Offset
		return nil
	}
	if !p.skipLost {
		return stopForLoss(loss)
	}
	c.Offset, c.lost = c.start, lost
	return nil
}

// resolve finds a point in each partition. Where no message is as late as a time, it gives the
// partition's end if orEnd is set, and otherwise nothing.
func (p *planner) resolve(ctx context.Context, point Point, cursors []*cursor, orEnd bool) (offsets map[kafkaclient.Partition]int64, err error) {
	if point.offset == nil {
		if offsets, err = p.client.Offsets(ctx, partitionsOf(cursors), point.query, sarama.ReadCommitted); err != nil {
			return nil, err
		}
		for _, c := range cursors {
			switch offset := offsets[c.Partition]; {
			case offset < 0 && !orEnd:
				delete(offsets, c.Partition)
			case offset < 0 || offset > c.end && orEnd:
				offsets[c.Partition] = c.end
			}
		}
		return offsets, nil
	}
	offsets = map[kafkaclient.Partition]int64{}
	for _, c := range cursors {
		offset, ok := point.offset(c.Partition.Index)
		if !ok || offset < 0 {
			return nil, dstream.Permanent(fmt.Errorf("%s: StartAt and EndAt need an offset of 0 or more for every partition; add one, or leave the partition out with kafka.OnlyPartitions", c.Partition))
		}
		offsets[c.Partition] = offset
	}
	return offsets, nil
}

// bound sets where each cursor stops in this run, by EndAt and by draining.
func (p *planner) bound(ctx context.Context, cursors []*cursor, limits dstream.Limits) error {
	if err := p.findStops(ctx, cursors, limits.Now); err != nil {
		return err
	}
	if limits.Draining && p.drainEnds == nil {
		p.drainEnds = map[kafkaclient.Partition]int64{}
		for _, c := range cursors {
			p.drainEnds[c.Partition] = c.end
		}
	}
	for _, c := range cursors {
		var ok bool
		if c.stop, ok = p.stops[c.Partition]; !ok {
			c.stop = math.MaxInt64
		}
		if limits.Draining {
			c.stop = min(c.stop, p.drainEnds[c.Partition], c.end)
		}
	}
	return nil
}

func (p *planner) findStops(ctx context.Context, cursors []*cursor, now time.Time) error {
	if p.end == nil {
		return nil
	}
	var open []*cursor
	for _, c := range cursors {
		if _, ok := p.stops[c.Partition]; !ok {
			open = append(open, c)
		}
	}
	stops, err := p.resolve(ctx, *p.end, open, p.end.query <= now.UnixMilli())
	maps.Copy(p.stops, stops)
	return err
}
