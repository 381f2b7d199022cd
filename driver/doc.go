// Package driver runs a job: it plans each batch, has executors run it, commits it to the checkpoint
// and publishes its output. A program hands its main function to [Main]; a service that embeds a job
// calls [Run] or [Start].
//
// The same program runs alone, with one executor in its own process, or on a cluster through
// weir submit. A job that is started again resumes from its checkpoint.
package driver

// A Driver is one batch loop and the parts that it owns. Driver.open lists them in the order in which
// they start. The files, by part:
//
//	starting      main, run, program, driver, memory, feedback
//	the loop      loop, pace, headstart, execute, commit, rewind, hooks, chores
//	checkpoint    checkpoint, takeover, restorepoints, replace
//	input         sources, input, confirm, undecodable, receivers, watermarks, aligned, tables
//	output        outputs, over package outbox
//	executors     roster, admit, handover, and worker for the other end
//	scaling       shuffles, scaling, rebalance, moves
//	library mode  library, over package library
//	watching      console, status, record, operators, progress, totals, listeners, tune, overrides
//	queries       query, committed
//	streamtest    rigged, rigged_workers
