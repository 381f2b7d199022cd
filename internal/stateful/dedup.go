package stateful

import (
	"slices"
	"time"

	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
)

// passed has the times of the rows of a key that were let through and can still have duplicates.
type passed struct {
	Newest  int64
	Earlier []int64 // in order; nearly always empty
}

// admit reports whether a row is no duplicate, and then records it.
func (p *passed) admit(at, within, late int64) bool {
	if at >= p.Newest-within && at <= p.Newest+within {
		return false
	}
	i, _ := slices.BinarySearch(p.Earlier, at-within)
	if i < len(p.Earlier) && p.Earlier[i] <= at+within {
		return false
	}
	older := min(at, p.Newest)
	p.Newest = max(at, p.Newest)
	if older+within >= late {
		p.Earlier = slices.Insert(p.Earlier, i, older)
	}
	for len(p.Earlier) > 0 && p.Earlier[0]+within < late {
		p.Earlier = p.Earlier[1:]
	}
	return true
}

// Deduplicate passes on at once each value that is further than within from all of its key that were
// passed on before: in event time if there is one, and else in batch time.
func Deduplicate[K comparable, T any](in flow.Of[flow.Pair[K, T]], within time.Duration) flow.Of[T] {
	CheckSpan("time bound", within, 0)
	k, kind := flow.NewKeyed[T](), "deduplication"
	timed := in.Node().Timed
	k.Node.Timed = timed
	if timed {
		in, kind = onTime(in, k.Node), "deduplication in event time"
	}
	input, store := flow.ShuffleByKey(k, in), flow.State[K, passed](k, kind)
	return k.Run(func(t *plan.Task, out *flow.Out[T]) func(*flow.Group) error {
		clock := clockOf(t, k.Node, timed)
		var seen *state.Map[K, passed]
		add := func(v flow.Vector[flow.Pair[K, T]]) error {
			for i, id := range state.EditAll(seen, v.Rows) {
				at, p := clock.at(v.Times, i), seen.Value(max(id, -id))
				if id < 0 {
					p.Newest = at
				} else if !p.admit(at, int64(within), clock.Late) {
					continue
				}
				seen.Schedule(max(id, -id), p.Newest+int64(within)+1)
				if timed {
					out.Times = append(out.Times, at)
				}
				out.Add(v.Rows[i].Value)
			}
			return out.Err()
		}
		return func(g *flow.Group) error {
			seen = store.In(g)
			err := input.Each(g, add)
			seen.Expire(clock.Close)
			return err
		}
	})
}
