package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/kafkatest"
)

type click struct {
	User string `json:"user"`
}

func TestValuesAreDecodedAndBadOnesSetAside(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, `{"user":"a"}`, `{"user":`, `{"user":"b"}`)
	c.ProduceRecords([]*kgo.Record{{Topic: topic, Key: []byte("tombstone")}})
	r := newReader(t, valueSource(Brokers(c.Addrs...), topic, formats.JSON[click]()))

	require.Equal(t, []click{{"a"}, {"b"}}, r.batch())
	require.Len(t, r.rejected, 1)
	require.Equal(t, topic+"/0@1", r.rejected[0].Position)
	require.Equal(t, `{"user":`, string(r.rejected[0].Raw))
	require.Empty(t, r.batch())
}

func TestATransientDecodeErrorFailsTheTask(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, "a")
	down := errors.New("the registry is down")
	r := newReader(t, valueSource(Brokers(c.Addrs...), topic, formats.Func(func([]byte) (int, error) { return 0, dstream.Transient(down) })))

	require.NoError(t, r.plan())
	require.ErrorIs(t, r.read(), down)
	require.Empty(t, r.rejected)
}

func TestMessagesCarryEverything(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(2)
	when := time.Now().Truncate(time.Millisecond).UTC()
	c.ProduceRecords([]*kgo.Record{
		{Topic: topic, Partition: 1, Value: []byte("v"), Timestamp: when, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}}},
		{Topic: topic, Partition: 1, Key: []byte("k"), Timestamp: when.Add(-time.Second)},
	})
	require.Equal(t, []Message[string]{
		{Topic: topic, Partition: 1, Time: when, Value: "v", Headers: []Header{{"h", []byte("1")}}},
		{Topic: topic, Partition: 1, Offset: 1, Time: when.Add(-time.Second), Key: []byte("k"), Tombstone: true},
	}, newReader(t, messageSource(Brokers(c.Addrs...), topic, formats.Lines())).batch())
}

func TestEveryCompressionIsRead(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	r := readLines(t, c, topic)
	values := numbered(3000, 100)
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		c.ProduceRecords(kafkatest.Records(topic, 0, values...), kgo.ProducerBatchCompression(codec))
		require.Equal(t, values, r.batch())
	}
}

func TestAMessageLargerThanAFetchIsRead(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1, "max.message.bytes=20000000")
	values := []string{"a", strings.Repeat("x", 16<<20), "b"}
	c.ProduceRecords(kafkatest.Records(topic, 0, values...), kgo.ProducerBatchMaxBytes(20_000_000), kgo.ProducerBatchCompression(kgo.NoCompression()))
	require.True(t, slices.Equal(values, readLines(t, c, topic).batch()))
}

func TestTransactionGapsAreCrossedWhereverARangeIsCut(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	c.Begin(topic, 0, "aborted", "aborted")(false)
	c.Begin(topic, 0, "a", "b")(true)
	end := c.Begin(topic, 0, "aborted")
	c.Produce(topic, 0, "c")
	end(false)
	c.Begin(topic, 0, "d")(true)
	c.Begin(topic, 0, "aborted")(false)

	for step := range int64(14) {
		r := readLines(t, c, topic)
		r.limits.PartitionRows, r.limits.Draining = step, true
		var got []string
		for !r.offer.Ended {
			got = append(got, r.batch()...)
		}
		require.Equal(t, []string{"a", "b", "c", "d"}, got)
		require.Equal(t, map[string]int64{topic + "/0": 0}, r.offer.Lag)
	}
}

func TestAnOpenTransactionIsReadOnceItCommits(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(2)
	end := c.Begin(topic, 0, "held")
	c.Produce(topic, 0, "behind")
	c.Produce(topic, 1, "free")
	r := readLines(t, c, topic)

	require.Equal(t, []string{"free"}, r.batch())
	require.Empty(t, r.batch())
	end(true)
	require.Equal(t, []string{"held", "behind"}, r.batch())
	require.Empty(t, r.batch())
}

func TestLatestIsResolvedOnceAndLaterPartitionsAreReadWhole(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, "old")
	first := readLines(t, c, topic, StartAt(Latest()))
	require.Empty(t, first.batch())

	c.Grow(topic, 2)
	c.Produce(topic, 0, "while stopped")
	c.Produce(topic, 1, "added while stopped")
	r := readLines(t, c, topic, StartAt(Latest()))
	r.at = first.at
	require.Equal(t, []string{"while stopped", "added while stopped"}, r.batch())

	c.Grow(topic, 3)
	c.Produce(topic, 2, "added while running")
	require.Equal(t, []string{"added while running"}, r.batch())
}

func TestAPatternFindsNewTopicsAndReadsThemWhole(t *testing.T) {
	c := kafkatest.Start(t)
	prefix := c.Topic(1)
	c.Produce(prefix, 0, "no match")
	r := readLines(t, c, "^"+prefix+"-[a-z]{1,2}$", StartAt(Latest()))
	require.Empty(t, r.batch())
	require.False(t, r.offer.Ended)

	c.Create(prefix+"-eu", 1)
	c.Produce(prefix+"-eu", 0, "early")
	r.limits.Now = r.limits.Now.Add(relistEvery)
	require.Equal(t, []string{"early"}, r.batch())
}

func TestStartAndEndPoints(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(2)
	epoch := time.Now().Add(-time.Hour)
	minute := func(n int) Point { return Time(epoch.Add(time.Duration(n) * time.Minute)) }
	records := append(kafkatest.Records(topic, 0, "a0", "a1", "a2"), kafkatest.Records(topic, 1, "b0", "b1", "b2")...)
	for i, record := range records {
		record.Timestamp = epoch.Add(time.Duration(i%3) * time.Minute)
	}
	c.ProduceRecords(records)

	for name, test := range map[string]struct {
		opts  []Option
		want  string
		ended bool
	}{
		"from the earliest by default": {nil, "a0 a1 a2 b0 b1 b2", false},
		"offset":                       {[]Option{StartAt(Offset(1)), EndAt(Offset(2))}, "a1 b1", true},
		"offsets":                      {[]Option{StartAt(Offsets(map[int32]int64{0: 2, 1: 1})), EndAt(Latest())}, "a2 b1 b2", true},
		"times":                        {[]Option{StartAt(minute(1)), EndAt(minute(2))}, "a1 b1", true},
		"start after every message":    {[]Option{StartAt(minute(9))}, "", false},
		"end after every message":      {[]Option{StartAt(minute(2)), EndAt(minute(9))}, "a2 b2", true},
		"end at a time to come":        {[]Option{StartAt(minute(2)), EndAt(minute(90))}, "a2 b2", false},
		"end at an offset to come":     {[]Option{StartAt(minute(2)), EndAt(Offset(9))}, "a2 b2", false},
		"end before the start":         {[]Option{StartAt(Offset(2)), EndAt(Offset(1))}, "", true},
		"some partitions":              {[]Option{OnlyPartitions(1)}, "b0 b1 b2", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := readLines(t, c, topic, test.opts...)
			require.Equal(t, test.want, strings.Join(r.batch(), " "))
			require.Equal(t, test.ended, r.offer.Ended)
		})
	}
}

func TestDrainingIgnoresWhatArrivesLater(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, "a", "b")
	r := readLines(t, c, topic)
	r.limits.Rows, r.limits.Draining = 1, true

	require.Equal(t, []string{"a"}, r.batch())
	require.False(t, r.offer.Ended)
	c.Grow(topic, 2)
	c.Produce(topic, 0, "late")
	c.Produce(topic, 1, "late")
	r.limits.Rows = 0
	require.Equal(t, []string{"b"}, r.batch())
	require.True(t, r.offer.Ended)
}

func TestLimitsBoundTheFirstBatchAndStarveNoPartition(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(3)
	c.Produce(topic, 0, numbered(1000, 4000)...)
	c.Produce(topic, 1, "small")
	c.Produce(topic, 2, "held")
	r := readLines(t, c, topic)
	r.limits.Bytes, r.limits.Held = 400_000, map[string]bool{topic + "/2": true}

	rows := r.batch()
	require.InDelta(t, 100, len(rows), 5)
	require.Contains(t, rows, "small")
	require.Equal(t, map[string]int64{topic + "/0": int64(1001 - len(rows)), topic + "/1": 0, topic + "/2": 1}, r.offer.Lag)
}

func TestALargePartitionIsCutForSeveralTasks(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	values := numbered(10_001, 1000)
	c.Produce(topic, 0, values...)
	r := readLines(t, c, topic)
	r.limits.Tasks = 4
	require.True(t, slices.Equal(values, r.batch()))
	require.Len(t, r.offer.Splits, 4)
}

func TestCoPartitionedTopicsShareTasks(t *testing.T) {
	c := kafkatest.Start(t)
	three, four := c.Topic(3), c.Topic(4)
	for i, value := range []string{"0", "1", "2", "3"} {
		c.Produce(four, int32(i), value)
		if i < 3 {
			c.Produce(three, int32(i), value)
		}
	}
	r := readLines(t, c, three+","+four, CoPartitioned())
	require.NoError(t, r.plan())
	require.Len(t, r.offer.Splits, 4)
	tasks := map[string][]string{}
	for _, split := range r.offer.Splits {
		require.NoError(t, r.source.Read(t.Context(), split.Range, r))
		tasks[split.Partition], r.rows = r.rows, nil
	}
	require.Equal(t, map[string][]string{"0": {"0", "0"}, "1": {"1", "1"}, "2": {"2", "2"}, "3": {"3"}}, tasks)

	err := readLines(t, c, three+","+four, StrictlyCoPartitioned()).plan()
	require.ErrorContains(t, err, "not co-partitioned")
	require.True(t, fault.IsPermanent(err))
	c.Grow(three, 4)
	require.Len(t, readLines(t, c, three+","+four, StrictlyCoPartitioned()).batch(), 7)
}

func TestOffsetsAreMirroredButNeverReadBack(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(2)
	c.Produce(topic, 1, "a", "b")
	r := readLines(t, c, topic, Group(topic))
	r.batch()
	require.NoError(t, r.source.Committed(t.Context(), maps.Collect(r.at.All())))

	require.Equal(t, map[int32]int64{0: 0, 1: 2}, c.GroupOffsets(topic, topic))
	require.Len(t, readLines(t, c, topic, Group(topic)).batch(), 2)
}

func TestMistakesAreNamed(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(2)
	require.EqualError(t, readLines(t, c, topic+"x").plan(), `topic "`+topic+`x": the topic does not exist`)
	require.ErrorContains(t, readLines(t, c, " ").plan(), "names no topic")
	require.ErrorContains(t, readLines(t, c, "^(").plan(), "topic pattern")
	require.ErrorContains(t, readLines(t, c, topic, OnlyPartitions(2)).plan(), "has no partition 2: it has 0 to 1")
	require.ErrorContains(t, readLines(t, c, topic, StartAt(Offsets(map[int32]int64{0: 0}))).plan(), topic+"/1: StartAt and EndAt need an offset")
	require.ErrorContains(t, newReader(t, valueSource(Cluster{}, topic, formats.Lines())).plan(), "no broker addresses")
}

func TestTheNameIsTheDataAndNotTheBrokers(t *testing.T) {
	name := func(topics string, opts ...Option) string {
		return valueSource(Brokers("127.0.0.1:9092"), topics, formats.Lines(), opts...).Info().Name
	}
	require.Equal(t, "kafka:a,b", name("b, a,b"))
	require.Equal(t, "kafka:a[0,2]", name("a", OnlyPartitions(2, 0)))
}

func TestCancellingEndsAReadThatWaitsForABroker(t *testing.T) {
	c := kafkatest.StartFake(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, "a")
	r := readLines(t, c, topic)
	require.NoError(t, r.plan())
	ctx, cancel := context.WithCancel(t.Context())
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cancel()
		return nil, nil, true // no reply
	})
	require.ErrorIs(t, r.source.Read(ctx, r.offer.Splits[0].Range, r), context.Canceled)
}
