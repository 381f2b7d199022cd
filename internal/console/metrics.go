package console

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirstream/weir/internal/api"
	"github.com/weirstream/weir/internal/rpc"
)

const scrapeTimeout = 5 * time.Second

func metricsHandler(drivers func() []rpc.Conn) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(drivers), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// A collector asks drivers for their status at each scrape, so metrics cost a batch nothing.
type collector func() []rpc.Conn

// Describe is silent, since the metrics depend on the jobs.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, driver := range c() {
		asking.Go(func() {
			if s, err := api.GetStatus.Do(ctx, driver, struct{}{}); err == nil { // else its series go stale
				e := emitter{out: out}.with("app", s.Job)
				e.job(s)
				e.parts(s)
			}
		})
	}
	asking.Wait()
}

// An emitter makes metrics with some labels.
type emitter struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (e emitter) with(name, value string) emitter {
	n := len(e.names)
	return emitter{e.out, append(e.names[:n:n], name), append(e.values[:n:n], strings.ToValidUTF8(value, "\uFFFD"))}
}

func (e emitter) desc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("weir_"+name, help, e.names, nil)
}

// emit makes a counter if the name ends in _total, and otherwise a gauge.
func (e emitter) emit(name, help string, value float64) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	e.out <- prometheus.MustNewConstMetric(e.desc(name, help), kind, value, e.values...)
}

func (e emitter) flag(name, help string, on bool) {
	value := 0.0
	if on {
		value = 1
	}
	e.emit(name, help, value)
}

func (e emitter) histogram(name, help string, h api.Histogram) {
	count, buckets := uint64(0), map[float64]uint64{}
	for i, n := range h.Buckets {
		count += n
		if i < len(api.Bounds) {
			buckets[api.Bounds[i]] = count
		}
	}
	e.out <- prometheus.MustNewConstHistogram(e.desc(name, help), count, h.Sum.Seconds(), buckets, e.values...)
}

func (e emitter) job(s api.Status) {
	e.flag("keeping_up", "0 if the job is falling behind or a part of it is failing.", s.Verdict.Health != api.Behind && s.Verdict.Health != api.Failing)
	e.emit("batches_total", "Batches run.", float64(s.Totals.Batches))
	e.emit("input_bytes_total", "Bytes read from all sources.", float64(s.Totals.Bytes))
	e.emit("dead_letters_total", "Records set aside by sources, operators and outputs.", float64(s.Totals.DeadLetters))
	e.emit("batch_interval_seconds", "The batch interval in force.", s.Interval.Seconds())
	e.emit("scheduling_delay_seconds", "How late recent batches started, on average.", s.Recent.Delay.Seconds())
	e.emit("checkpoint_age_seconds", "Time since the last commit.", s.Checkpoint.Age.Seconds())
	e.emit("slots", "Task slots at work for the job.", float64(s.Slots))
	e.histogram("batch_duration_seconds", "Time from planning a batch to its commit.", s.Totals.Took)
	e.histogram("end_to_end_delay_seconds", "Time from the arrival of a batch's oldest row until its output is published.", s.Totals.Latency)
	for name, n := range s.Counters {
		e.with("counter", name).emit("counter", "A counter of the job, as committed.", float64(n))
	}
	for _, t := range s.Tables {
		e.with("table", t.Name).emit("table_age_seconds", "Age of the last good version of a lookup table.", t.Age.Seconds())
	}
}

func (e emitter) parts(s api.Status) {
	for _, source := range s.Sources {
		e.with("source", source.Name).source(source)
	}
	for _, o := range s.Operators {
		e.with("operator", o.Name).operator(o)
	}
	for _, o := range s.Outputs {
		e := e.with("output", o.Name)
		e.emit("output_rows_total", "Rows published.", float64(o.Rows))
		e.emit("output_backlog_rows", "Rows committed and not yet published.", float64(o.BacklogRows))
		e.emit("output_backlog_bytes", "Bytes committed and not yet published.", float64(o.BacklogBytes))
		e.flag("output_failing", "1 while publishing fails.", o.Failing)
	}
	for _, x := range s.Executors {
		e := e.with("executor", x.ID)
		e.emit("executor_tasks_total", "Attempts at tasks.", float64(x.Tasks))
		e.emit("executor_task_failures_total", "Attempts that failed.", float64(x.Failures))
		e.emit("executor_busy_seconds_total", "Time that attempts held a slot.", x.Busy.Seconds())
	}
}

func (e emitter) source(s api.Source) {
	e.emit("source_rows_total", "Rows read.", float64(s.Rows))
	e.flag("source_failing", "1 while the source fails.", s.Failing)
	e.emit("source_lag_"+s.LagUnit, "Unread input of all partitions.", float64(s.Lag))
	for partition, lag := range s.Partitions {
		e.with("partition", partition).emit("source_partition_lag_"+s.LagUnit, "Unread input of a partition.", float64(lag))
	}
	if !s.Watermark.IsZero() {
		e.emit("source_watermark_timestamp_seconds", "The watermark, in Unix time.", float64(s.Watermark.UnixMilli())/1000)
	}
}

func (e emitter) operator(o api.Operator) {
	e.emit("operator_rows_total", "Rows produced or, by an output, taken.", float64(o.Rows))
	e.emit("operator_busy_seconds_total", "Time of all tasks in the operator.", o.Busy.Seconds())
	e.emit("operator_late_rows_total", "Rows that came after the watermark.", float64(o.Late))
	e.emit("operator_skew_ratio", "Rows of the largest task over those of the average one, lately.", o.Skew)
	if o.State != nil {
		e.emit("operator_state_keys", "Keys in the operator's state.", float64(o.State.Keys))
		e.emit("operator_state_bytes", "Memory of the operator's state.", float64(o.State.Bytes))
	}
}
