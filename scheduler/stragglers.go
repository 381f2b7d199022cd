package scheduler

import "time"

const (
	minPatience = 10 * time.Millisecond

	// A straggler has run this many times longer than its peers and than it did in the last batch,
	// and for at least the given time. Copying a task with state means loading that state again.
	stragglerFactor  = 4
	minStraggle      = time.Second
	minStateStraggle = 2 * time.Second
	stateCopyEvery   = time.Minute // for each stage
)

// patience is how long a stateless task may sit in a queue while a slot is free elsewhere.
func (b *batch) patience() time.Duration { return max(b.interval/10, minPatience) }

func (b *batch) planPatrol(now time.Time) {
	b.patrolAt = now.Add(max(b.patience(), now.Sub(b.began)/10))
}

// patrol gives free slots to tasks that are stuck in a queue, and to copies of stragglers.
func (s *Scheduler) patrol() {
	b := s.batch
	if b == nil || s.now.Before(b.patrolAt) {
		return
	}
	b.planPatrol(s.now)
	for _, a := range b.attempts {
		if len(s.cluster.byLoad) == 0 || !s.cluster.byLoad[0].hasFreeSlot() {
			return
		}
		t := a.task
		if a.ended || t.copied || t.stage.Effects || t.Affinity == OnDriver {
			continue
		}
		stuck := !a.started && t.movable() && s.now.Sub(a.since) >= b.patience()
		if stuck || s.straggles(a) {
			s.runElsewhere(a)
		}
	}
}

func (s *Scheduler) straggles(a *attempt) bool {
	t, st := a.task, a.task.stage
	usual := max(st.slowest, st.history.took[t.index])
	comparable := 2*st.won >= len(st.tasks) || (len(st.tasks) == 1 && usual > 0 && t.movable())
	if !a.started || !comparable || st.room() <= 0 {
		return false
	}
	least := minStraggle
	if t.Affinity == OwnsState {
		if s.now.Sub(st.history.stateCopiedAt) < stateCopyEvery {
			return false
		}
		least = minStateStraggle
	}
	return s.now.Sub(a.since) >= max(least, stragglerFactor*usual)
}

// runElsewhere launches a's task on another executor with a free slot, if there is one. An attempt
// that has started is left to race the new one.
func (s *Scheduler) runElsewhere(a *attempt) {
	t := a.task
	to := s.nearest(t, func(e *executor) bool { return e != a.on && t.suits(e) })
	if to == nil || !to.hasFreeSlot() {
		return
	}
	if t.copied = a.started; !t.copied {
		s.cancel(a)
	}
	if t.Affinity == OwnsState {
		t.stage.history.stateCopiedAt = s.now
	}
	s.cluster.charge(to, 1, t.stage.expected)
	to.launching = []Attempt{s.begin(t, to).Attempt}
	s.launch(t.stage, to)
}
