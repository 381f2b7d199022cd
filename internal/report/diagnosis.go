package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/api"
)

const (
	// skewed is how far past a slot's fair share of the rows the largest task must be to get the blame.
	skewed = 1.5
	// enoughBatches is how many the interval controller needs for an opinion.
	enoughBatches = 5
)

// Diagnose says what limits a job, and which settings would suit it.
func Diagnose(s api.Status) api.Diagnosis {
	d := api.Diagnosis{Verdict: s.Verdict}
	if s.Recent.Rate == 0 && slowOutput(s) == nil {
		return d
	}
	limit := limitOf(s)
	d.Limit = &limit
	behind := slices.ContainsFunc(s.Sources, func(source api.Source) bool { return source.Backlog })
	if !behind && limit.Kind != "sink" && s.Recent.Batches >= enoughBatches {
		d.Interval = roundUp(s.Sustainable)
		if !s.Lockstep {
			d.Config = fmt.Sprintf("interval: %s # or auto, which follows the load\n", d.Interval)
		}
	}
	if o := busiest(s); limit.Kind == "operator" && o.Partitions > 0 && o.Partitions < s.Slots {
		d.Config += fmt.Sprintf("operators:\n  %q:\n    partitions: %d\n", o.Name, s.Slots)
	}
	return d
}

// roundUp returns the next of 1ms, 2ms, 5ms, 10ms and so on.
func roundUp(d time.Duration) time.Duration {
	for decade := time.Millisecond; ; decade *= 10 {
		for _, step := range []time.Duration{1, 2, 5} {
			if step*decade >= d {
				return step * decade
			}
		}
	}
}

func limitOf(s api.Status) api.Limit {
	if o := slowOutput(s); o != nil {
		return sinkLimit(*o)
	}
	if source := laggard(s); source != nil && source.Cap != "" {
		return api.Limit{
			Kind: "source", Subject: source.Name, Finding: fmt.Sprintf("%s leaves %s unread in %s", source.Cap, lag(*source), source.Subject),
			Advice: "Raise the cap, or set it to 0 to lift it.",
		}
	}
	t := s.Recent.Timings
	switch running := t.Took - t.Planning - t.Committing; {
	case t.Planning > max(running, t.Committing):
		return api.Limit{
			Kind: "source", Finding: fmt.Sprintf("asking the sources what they have takes %s of each batch", percent(ratio(t.Planning, t.Took))),
			Advice: "A longer interval asks less often. Check the round trip to the brokers, or the number of files in the folder.",
		}
	case t.Committing > running:
		return api.Limit{
			Kind: "commit", Finding: fmt.Sprintf("committing to the checkpoint takes %s of each batch", percent(ratio(t.Committing, t.Took))),
			Advice: "Put the checkpoint on a faster disk, or commit less often with commit.every or a longer interval.",
		}
	}
	return operatorLimit(busiest(s), s)
}

func sinkLimit(o api.Output) api.Limit {
	return api.Limit{
		Kind: "sink", Subject: o.Name,
		Finding: fmt.Sprintf("%s has yet to take %s rows, the oldest from %s ago", o.Subject, number(float64(o.BacklogRows)), duration(o.Overdue)),
		Advice:  "No setting of the job helps: mend or speed up the destination, or write fewer rows.",
	}
}

func busiest(s api.Status) api.Operator {
	return slices.MaxFunc(s.Operators, func(a, b api.Operator) int { return cmp.Compare(a.Share, b.Share) })
}

func operatorLimit(o api.Operator, s api.Status) api.Limit {
	limit := api.Limit{
		Kind: "operator", Subject: o.Name, Finding: fmt.Sprintf("%s (%s) takes %s of the task time", o.Name, o.Site, percent(o.Share)),
		Advice: "Make it cheaper, or give the job more slots or workers with weir rebalance.",
	}
	switch {
	case o.Tasks > 1 && o.Skew*min(float64(s.Slots)/o.Tasks, 1) >= skewed:
		limit.Kind, limit.Advice = "skew", "A few keys or source partitions have most of the rows. Reduce before the shuffle, or split the hot keys."
		limit.Finding += fmt.Sprintf(", and its largest task has %.1f times the average rows", o.Skew)
	case o.Tasks+0.5 <= float64(s.Slots):
		limit.Finding += fmt.Sprintf(", on %.0f of %d slots", o.Tasks, s.Slots)
		limit.Advice = "Give it more partitions: at the source, with Repartition before it, or in the settings if it shuffles."
	}
	if limit.Kind == "operator" && slices.ContainsFunc(s.Sources, func(source api.Source) bool { return source.Name == o.Name }) {
		limit.Kind, limit.Finding = "source", "reading "+limit.Finding
		limit.Advice = "Give the source more partitions and the job more slots, or use a format that is cheaper to decode."
	}
	return limit
}
