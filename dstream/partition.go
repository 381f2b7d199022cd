package dstream

import (
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/rdd"
)

// RepartitionByKey applies [rdd.RepartitionByKey] to each batch.
func RepartitionByKey[K comparable, V any](s DStream[Pair[K, V]], n int) DStream[Pair[K, V]] {
	return DStream[Pair[K, V]](rdd.RepartitionByKey(s.rdd(), n))
}

// RepartitionByPartialKey applies [rdd.RepartitionByPartialKey] to each batch.
func RepartitionByPartialKey[K comparable, V any](s DStream[Pair[K, V]], n int) DStream[Pair[K, V]] {
	return DStream[Pair[K, V]](rdd.RepartitionByPartialKey(s.rdd(), n))
}

// RepartitionLocally applies [rdd.RepartitionLocally] to each batch.
func RepartitionLocally[T any](s DStream[T], n int) DStream[T] {
	return DStream[T](rdd.RepartitionLocally(s.rdd(), n))
}

// RepartitionFunc applies [rdd.RepartitionFunc] to each batch.
func RepartitionFunc[T any](s DStream[T], n int, choose func(row T, partitions int) int) DStream[T] {
	return DStream[T](rdd.RepartitionFunc(s.rdd(), n, choose))
}

// Replicate gives each of n partitions all rows of each batch.
func Replicate[T any](s DStream[T], n int) DStream[T] { return DStream[T](rdd.Replicate(s.rdd(), n)) }

// Gather moves all rows of each batch to one partition. No setting can split it.
func Gather[T any](s DStream[T]) DStream[T] { return DStream[T](rdd.Gather(s.rdd())) }

// A Partitioner places the keys of an operator; see [rdd.Partitioner] and [DStream.PartitionBy].
type Partitioner = rdd.Partitioner

// KnownKeys is [rdd.KnownKeys].
func KnownKeys[K comparable](keys ...K) Partitioner { return rdd.KnownKeys(keys...) }

// PartitionFunc is [rdd.PartitionFunc].
func PartitionFunc[K comparable](name string, groups int, f func(key K) int) Partitioner {
	return rdd.PartitionFunc(name, groups, f)
}

// SourcePartitions leaves keys where the sources have them: one task reads partition i of every
// input and runs the operator on it, with no shuffle. Each input must come, with no shuffle on the
// way, from a source that is [SourceInfo.Keyed] by the operator's key. The job stops if one of them
// does not have exactly n partitions.
func SourcePartitions(n int) Partitioner { return Partitioner(flow.BySource(n)) }

// PartitionBy sets the partitioner of the operator that made the stream, which must be one that
// groups by key. It applies to all inputs of that operator, and to its state.
func (s DStream[T]) PartitionBy(p Partitioner) DStream[T] { return DStream[T](s.rdd().PartitionBy(p)) }
