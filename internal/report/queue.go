package report

import "time"

// A queue works out how long a source's input has waited. Rows carry no time of arrival, but input
// that a batch finds, and the one before did not, arrived between them; and it is read in order.
type queue struct {
	cohorts []cohort // the oldest first
	waiting int64    // their sum
}

type cohort struct {
	since  time.Time
	amount int64
}

const maxCohorts = 512

// serve accounts for a batch, given when the one before started. If the batch took any input, it
// returns the earliest time at which that can have arrived.
func (q *queue) serve(previous time.Time, in Intake) (oldest time.Time, took bool) {
	if arrived := in.Taken + in.Lag - q.waiting; arrived > 0 {
		q.push(cohort{previous, arrived})
	}
	if took = in.Taken > 0 && len(q.cohorts) > 0; took {
		oldest = q.cohorts[0].since
	}
	if in.Lag <= 0 {
		q.cohorts, q.waiting = q.cohorts[:0], 0
	}
	for q.waiting > max(in.Lag, 0) {
		first := &q.cohorts[0]
		gone := min(first.amount, q.waiting-in.Lag)
		q.waiting, first.amount = q.waiting-gone, first.amount-gone
		if first.amount == 0 {
			q.cohorts = q.cohorts[1:]
		}
	}
	return oldest, took
}

// push adds a cohort. When there are too many, those that are close in time are joined.
func (q *queue) push(c cohort) {
	if len(q.cohorts) >= maxCohorts {
		grain := c.since.Sub(q.cohorts[0].since) / (maxCohorts / 2)
		joined := q.cohorts[:1]
		for _, next := range q.cohorts[1:] {
			if last := &joined[len(joined)-1]; next.since.Sub(last.since) <= grain {
				last.amount += next.amount
			} else {
				joined = append(joined, next)
			}
		}
		q.cohorts = joined
	}
	q.cohorts, q.waiting = append(q.cohorts, c), q.waiting+c.amount
}
