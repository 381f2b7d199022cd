package rdd

import (
	"slices"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// summarize folds each partition, a vector at a time, into rows that finish then makes final.
func summarize[T, U any](r RDD[T], add func(summary []U, rows []T) []U, finish func([]U) []U) RDD[U] {
	return RDD[U](flow.Narrow(r.flow(), func(t *plan.Task, n *plan.Node, next flow.Push[U]) flow.Push[T] {
		var summary []U
		t.AtEnd(n, func() error { return flow.PushAll(next, flow.Vector[U]{Rows: finish(summary)}) })
		return func(v flow.Vector[T]) error {
			summary = add(summary, v.Rows)
			return nil
		}
	}))
}

// appendAll grows all by doubling, which copies a large partition far less often than append does.
func appendAll[T any](all, rows []T) []T {
	if len(all)+len(rows) > cap(all) {
		all = slices.Grow(all, len(all)+len(rows))
	}
	return append(all, rows...)
}

func unchanged[T any](rows []T) []T { return rows }

// Glom turns each partition into one row that holds all of its rows.
func Glom[T any](r RDD[T]) RDD[[]T] {
	orEmpty := func(all [][]T) [][]T { return append(all, nil)[:1] }
	return summarize(r, func(all [][]T, rows []T) [][]T {
		all = orEmpty(all)
		all[0] = appendAll(all[0], rows)
		return all
	}, orEmpty)
}

// Count has one row: the number of rows, which may be 0.
func Count[T any](r RDD[T]) RDD[int64] {
	sum := func(counts []int64) []int64 {
		var total int64
		for _, count := range counts {
			total += count
		}
		return []int64{total}
	}
	counts := summarize(r, func(counts []int64, rows []T) []int64 { return append(counts, int64(len(rows))) }, sum)
	return summarize(Gather(counts), appendAll, sum)
}

// Reduce merges all rows into one, or none if there are none. reduce must be associative.
func Reduce[T any](r RDD[T], reduce func(T, T) T) RDD[T] {
	clone := flow.Cloner[T]()
	add := func(total, rows []T) []T {
		if total == nil {
			total, rows = []T{clone(rows[0])}, rows[1:]
		}
		for _, row := range rows {
			total[0] = reduce(total[0], row)
		}
		return total
	}
	return summarize(Gather(summarize(r, add, unchanged)), add, unchanged)
}

// SortBy brings all rows to one partition, in ascending order of compare, which is as for
// [slices.SortFunc]. Partitions are sorted in parallel, and merged in memory. To sort only for the
// first few, use [Top].
func SortBy[T any](r RDD[T], compare func(a, b T) int) RDD[T] {
	runs := summarize(r, appendAll, func(rows []T) []T {
		slices.SortFunc(rows, compare)
		return rows
	})
	return summarize(Gather(runs), appendAll, func(rows []T) []T {
		var runs [][]T
		for from, i := 0, 1; i <= len(rows); i++ {
			if i == len(rows) || compare(rows[i-1], rows[i]) > 0 {
				runs, from = append(runs, rows[from:i]), i
			}
		}
		return merge(runs, compare)
	})
}

// merge makes one sorted run of several.
func merge[T any](runs [][]T, compare func(a, b T) int) []T {
	switch len(runs) {
	case 0:
		return nil
	case 1:
		return runs[0]
	}
	a, b := merge(runs[:len(runs)/2], compare), merge(runs[len(runs)/2:], compare)
	merged := make([]T, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if compare(a[0], b[0]) <= 0 {
			merged, a = append(merged, a[0]), a[1:]
		} else {
			merged, b = append(merged, b[0]), b[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// Top keeps the n greatest rows by compare, in one partition, greatest first. At most n rows of each
// partition are shuffled.
func Top[T any](r RDD[T], n int, compare func(a, b T) int) RDD[T] {
	if n < 1 {
		plan.Refuse("the top %d rows are none; give 1 or more", n)
	}
	trim := func(best []T) []T {
		slices.SortFunc(best, func(a, b T) int { return compare(b, a) })
		return best[:min(n, len(best))]
	}
	// From the time that there are n rows, the first n are sorted and the last of them is the bar.
	add := func(best, rows []T) []T {
		for _, row := range rows {
			if len(best) >= n && compare(row, best[n-1]) <= 0 {
				continue
			}
			if best = append(best, row); len(best) == n || len(best)-n == n {
				best = trim(best)
			}
		}
		return best
	}
	return summarize(Gather(summarize(r, add, trim)), add, trim)
}
