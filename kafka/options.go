package kafka

import (
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// An Option adjusts a source.
type Option func(*options)

type options struct {
	partitions    []int32
	start         Point
	end           *Point
	group         string
	skipLost      bool
	coPartitioned bool
	equalCounts   bool
}

// OnlyPartitions reads only these partitions of each topic.
func OnlyPartitions(indexes ...int32) Option {
	return func(o *options) { o.partitions = slices.Compact(slices.Sorted(slices.Values(indexes))) }
}

// StartAt says where a new checkpoint starts; the default is [Earliest]. It applies once: a resumed
// job goes on from its checkpoint, and partitions and topics found later are read from their start.
func StartAt(p Point) Option { return func(o *options) { o.start = p } }

// EndAt ends the input just before p, for a backfill. Each run looks p up anew.
func EndAt(p Point) Option { return func(o *options) { o.end = &p } }

// Group mirrors the committed offsets to a consumer group, for tools that show lag. The job never
// reads them back, and nothing else may consume in that group.
func Group(name string) Option { return func(o *options) { o.group = name } }

// SkipLost goes on when messages were deleted before the job read them, by retention or with their
// topic, and records each lost range as a dead letter. Without it the job stops.
func SkipLost() Option { return func(o *options) { o.skipLost = true } }

// CoPartitioned has one task read partition i of every topic, so that topics of 3 and 4 partitions
// make 4 tasks.
func CoPartitioned() Option { return func(o *options) { o.coPartitioned = true } }

// StrictlyCoPartitioned is [CoPartitioned], but stops the job if the topics' partition counts differ,
// since equal keys would then be in different tasks.
func StrictlyCoPartitioned() Option {
	return func(o *options) { o.coPartitioned, o.equalCounts = true, true }
}

// A Point is a place in each partition of a source, for [StartAt] and [EndAt].
type Point struct {
	// offset gives a partition's offset outright. Without it, query is looked up.
	offset func(partition int32) (int64, bool)
	query  int64
}

// Earliest is the oldest message that a partition still has.
func Earliest() Point { return Point{query: sarama.OffsetOldest} }

// Latest is the end of a partition when the job starts.
func Latest() Point { return Point{query: sarama.OffsetNewest} }

// Time is the first message with a timestamp of t or later, or the partition's end if there is none.
// [EndAt] waits for a time that is still to come.
func Time(t time.Time) Point { return Point{query: max(t.UnixMilli(), 0)} }

// Offset is the same offset in every partition.
func Offset(offset int64) Point {
	return Point{offset: func(int32) (int64, bool) { return offset, true }}
}

// Offsets is an offset for each partition that is read; one that is left out is an error.
func Offsets(byPartition map[int32]int64) Point {
	return Point{offset: func(partition int32) (int64, bool) {
		offset, ok := byPartition[partition]
		return offset, ok
	}}
}
