// Package dstream is the API that jobs are written in. A [DStream] is a stream of rows, cut into one
// RDD for each batch. A job reads sources with [Read], transforms streams with the functions here,
// and ends them in outputs:
//
//	driver.Main("wordcount", func(job *dstream.Job, cfg config) error {
//		lines := dstream.Read(job, receivers.Socket(cfg.Addr))
//		dstream.CountByValue(dstream.FlatMap(lines, strings.Fields)).Print()
//		return nil
//	})
//
// Transformations are functions that take the stream first; options and outputs are methods. They
// only describe the job, which starts when the builder returns. A mistake in that description, such
// as a row type that cannot be stored, stops the job then, with the line that made it.
//
// The builder runs in every process of a job, and must make the same graph from the same config.
// Package rdd states what the functions given to operators may do, and what rows and keys may hold.
//
// # Finding an operator
//
//   - Row by row: [Map], [FlatMap], [Filter], [KeyBy], [Lookup]; if it can fail, [TryMap] and [MapAsync].
//   - Within a batch: [ReduceByKey], [CountByValue], [Join], and all of package rdd through [Transform].
//   - Over windows of arrival time: [Window], [ReduceByKeyAndWindow] and their kin.
//   - By event time: [WithEventTime], and then [AggregatePerWindow], [JoinWithin] and their kin.
//   - With state: [RunningReduceByKey], [MapWithState], [ProcessByKey], [Deduplicate].
//
// [Replayable], [Receiver], [Sink] and the types that they mention are only for writing connectors.
package dstream

import (
	"github.com/weirstream/weir/internal/flow"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/rdd"
)

// A Job is the graph that a builder adds its streams to.
type Job plan.Job

func (j *Job) plan() *plan.Job { return (*plan.Job)(j) }

// A DStream is a stream of rows. One that is used twice is still computed once.
type DStream[T any] flow.Of[T]

// Go compiles every method of DStream for every row type of a job, called or not. So methods leave all
// that they can to functions with no type parameters.

// A Pair is a row with a key: a struct with the fields Key and Value.
type Pair[K, V any] = rdd.Pair[K, V]

// KV returns the pair of a key and a value.
func KV[K, V any](key K, value V) Pair[K, V] { return rdd.KV(key, value) }

func (s DStream[T]) flow() flow.Of[T] { return flow.Of[T](s) }
func (s DStream[T]) rdd() rdd.RDD[T]  { return rdd.RDD[T](s) }

// Named names the operator or source that made the stream. The name appears in errors, the console
// and settings, and ties state and positions to the operator whatever else in the job changes.
func (s DStream[T]) Named(name string) DStream[T] {
	setName(s.flow().Head(), name)
	return s
}

// Partitions sets how many tasks share the work of the operator that made the stream, which must be
// one that shuffles. By default there is one for each slot. It may differ from run to run.
func (s DStream[T]) Partitions(n int) DStream[T] {
	setPartitions(s.flow().Head(), n)
	return s
}

// MaxRunning limits how many tasks of the operator that made the stream run at once. Operators that
// are fused with it share the limit.
func (s DStream[T]) MaxRunning(n int) DStream[T] {
	setMaxRunning(s.flow().Head(), n)
	return s
}

func setName(head *plan.Node, name string) {
	if name == "" {
		plan.Refuse("the name is empty")
	}
	head.Name = name
}

func setPartitions(head *plan.Node, n int) {
	plan.CheckPartitions(n)
	if !head.IsShuffle() {
		plan.Refuse("%s has the partitions of its input; use Repartition to change them", head.Op)
	}
	head.Partitions = n
}

func setMaxRunning(head *plan.Node, n int) { head.MaxRunning = atLeastOne(n) }

// Workers sets how many worker processes the job asks a cluster for. The setting workers overrides it.
func (j *Job) Workers(n int) { j.plan().Size().Workers = atLeastOne(n) }

// Slots sets how many tasks each of the job's processes runs at once. The setting slots overrides it.
func (j *Job) Slots(n int) { j.plan().Size().Slots = atLeastOne(n) }

func atLeastOne(n int) int {
	if n < 1 {
		plan.Refuse("%d cannot make progress; give 1 or more", n)
	}
	return n
}
