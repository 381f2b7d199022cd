package streamtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/driver"
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
)

// An Option changes how a job is run. Inputs and outputs are options too.
type Option interface{ apply(*Job) }

type option func(*Job)

func (o option) apply(j *Job) { o(j) }

func (j *Job) apply(options []Option) {
	for _, o := range options {
		o.apply(j)
	}
}

// Settings edits the job's settings.
func Settings(edit func(*driver.Settings)) Option { return option(func(j *Job) { edit(&j.settings) }) }

// Interval sets the batch interval. The default is a second, and 0 is auto.
func Interval(d time.Duration) Option {
	return Settings(func(s *driver.Settings) { s.Interval = driver.Interval(d) })
}

// Partitions sets the partitions after a shuffle, and the slots of each executor. An input's batch is
// cut into a partition for each slot. The default is 1.
func Partitions(n int) Option {
	return Settings(func(s *driver.Settings) { s.Partitions, s.Slots = n, n })
}

// Executors runs the tasks on n executors, each with a graph of its own, that talk by the cluster's
// protocols. With the default of 0 they run in the driver, as in a job on one machine.
func Executors(n int) Option { return option(func(j *Job) { j.workers = n }) }

// Clock sets the clock: where it starts or, in a restart, when the job comes back.
func Clock(now time.Time) Option { return option(func(j *Job) { j.clock.Store(now.UnixNano()) }) }

// Rebuild restarts the job with another builder, as a new release would.
func Rebuild(build Builder) Option { return option(func(j *Job) { j.build = build }) }

// Catch has a failure of the job stored in *err instead of failing the test. Steps do nothing after it.
func Catch(err *error) Option { return option(func(j *Job) { j.caught = err }) }

// Table replaces the loader of the named lookup table. entries is read again at each refresh, so a
// test may change it between steps.
func Table[K comparable, V any](name string, entries map[K]V) Option {
	load := func(_ context.Context, put func(K, V)) error {
		for key, value := range entries {
			put(key, value)
		}
		return nil
	}
	return standIn(func(_ []*plan.Node, tables []*plan.Table) error {
		i := slices.IndexFunc(tables, func(t *plan.Table) bool { return t.Name == name })
		if i < 0 {
			return fmt.Errorf("the job has no table named %q", name)
		}
		if _, fits := tables[i].Loader.(flow.Loader[K, V]); !fits {
			return fmt.Errorf("the table %q of %s is not a %T", name, tables[i].Origin, entries)
		}
		tables[i].Loader = load
		return nil
	})
}

// A standIn puts something of the test's in place of part of a graph.
type standIn plan.Swap

func (s standIn) apply(j *Job) { j.standIns = append(j.standIns, s) }

func (j *Job) swap(nodes []*plan.Node, tables []*plan.Table) error {
	for _, replace := range j.standIns {
		if err := replace(nodes, tables); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		if output, ok := n.Sink.(recorder); ok {
			output.follow(&j.steps, n.Every)
		}
	}
	return nil
}

// replace calls put for each connector that goes by name. names returns those of a node.
func replace[T any](nodes []*plan.Node, kind, name string, names func(*plan.Node) []string, put func(*plan.Node)) error {
	var known []string
	for _, n := range nodes {
		has := names(n)
		known = append(known, has...)
		if !slices.Contains(has, name) {
			continue
		}
		if want := flow.NewNode[T]().Type; n.Type != want {
			return fmt.Errorf("the %s %q has rows of type %s, not %s", kind, name, n.Type, want)
		}
		put(n)
	}
	if !slices.Contains(known, name) {
		known = slices.DeleteFunc(known, func(name string) bool { return name == "" })
		return fmt.Errorf("the job has no %s named %q, only %q; name its stream with Named", kind, name, known)
	}
	return nil
}
