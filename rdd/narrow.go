package rdd

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// Map turns each row into one other.
func Map[T, U any](r RDD[T], f func(T) U) RDD[U] {
	return RDD[U](flow.ApplyOneToOne(r.flow(), func(dst []U, rows []T) ([]U, error) {
		had := len(dst)
		dst = slices.Grow(dst, len(rows))[:had+len(rows)]
		mapped := dst[had:][:len(rows)]
		for i, row := range rows {
			mapped[i] = f(row)
		}
		return dst, nil
	}))
}

// FlatMap turns each row into any number of others.
func FlatMap[T, U any](r RDD[T], f func(T) []U) RDD[U] {
	return RDD[U](flow.Apply(r.flow(), func(dst []U, rows []T) ([]U, error) {
		for _, row := range rows {
			dst = append(dst, f(row)...)
		}
		return dst, nil
	}))
}

// FlatMapInto is FlatMap for hot paths: f appends a row's results to dst and returns that, so it need
// not make a slice for each row. It must not look at or keep what dst already holds.
func FlatMapInto[T, U any](r RDD[T], f func(dst []U, row T) []U) RDD[U] {
	return RDD[U](flow.Apply(r.flow(), func(dst []U, rows []T) ([]U, error) {
		for _, row := range rows {
			dst = f(dst, row)
		}
		return dst, nil
	}))
}

// Filter keeps the rows for which keep is true.
func Filter[T any](r RDD[T], keep func(T) bool) RDD[T] {
	return RDD[T](flow.Filter(r.flow(), keep))
}

// KeyBy pairs each row with its key.
func KeyBy[T, K any](r RDD[T], key func(T) K) RDD[Pair[K, T]] {
	return Map(r, func(row T) Pair[K, T] { return KV(key(row), row) })
}

// MapValues turns each value into one other, under the same key.
func MapValues[K, V, W any](r RDD[Pair[K, V]], f func(V) W) RDD[Pair[K, W]] {
	return Map(r, func(p Pair[K, V]) Pair[K, W] { return KV(p.Key, f(p.Value)) })
}

// FlatMapValues turns each value into any number of others, under the same key.
func FlatMapValues[K, V, W any](r RDD[Pair[K, V]], f func(V) []W) RDD[Pair[K, W]] {
	return RDD[Pair[K, W]](flow.Apply(r.flow(), func(dst []Pair[K, W], rows []Pair[K, V]) ([]Pair[K, W], error) {
		for _, row := range rows {
			for _, value := range f(row.Value) {
				dst = append(dst, KV(row.Key, value))
			}
		}
		return dst, nil
	}))
}

// Sample keeps each row with the probability fraction. The choice follows from the seed, the batch and
// the row's place in its partition, so a task that is retried chooses as it did before.
func Sample[T any](r RDD[T], fraction float64, seed uint64) RDD[T] {
	if !(fraction >= 0 && fraction <= 1) {
		plan.Refuse("the fraction %v is out of range; give 0 to 1", fraction)
	}
	return RDD[T](flow.Rowwise(r.flow(), func(t *plan.Task) flow.Step[T, T] {
		random := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed, t.Batch.ID, t.Root.ID, t.Partition))))
		return flow.Keeping(func(T) bool { return random.Float64() < fraction })
	}))
}

// MapPartitions calls f once for each partition, with its rows as they stream past, and takes the
// rows that f gives back. rows can be ranged over once. The new rows have no event times.
func MapPartitions[T, U any](r RDD[T], f func(rows iter.Seq[T]) iter.Seq[U]) RDD[U] {
	return RDD[U](flow.Narrow(r.flow(), func(t *plan.Task, n *plan.Node, next flow.Push[U]) flow.Push[T] {
		out := flow.NewOut(next)
		return flow.Pull(t, n, func(rows iter.Seq[T]) error {
			for row := range f(rows) {
				out.Add(row)
				if out.Err() != nil {
					break
				}
			}
			return out.Flush()
		})
	}))
}

// Union has the partitions of all its inputs, with no shuffle. Duplicates are kept.
func Union[T any](rs ...RDD[T]) RDD[T] {
	inputs := make([]flow.Of[T], len(rs))
	for i, r := range rs {
		inputs[i] = r.flow()
	}
	return RDD[T](flow.Union(inputs...))
}
