package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/receivers"
)

// The sender's schedule: an event every gap, taking the keys in a fixed cycle.
const (
	keys = 1000
	gap  = time.Second / 100_000
)

type tally struct{ Count, Newest int64 }

// latency keeps a running count for each key of "KEY,DUE_NANOS" lines from a socket.
func latency(job *dstream.Job, cfg config) {
	events := dstream.Read(job, receivers.Dial(cfg.Sender, formats.StringFunc(func(line string) (dstream.Pair[string, tally], error) {
		key, text, _ := strings.Cut(line, ",")
		due, err := strconv.ParseInt(text, 10, 64)
		return dstream.KV(key, tally{1, due}), err
	})))
	dstream.RunningReduceByKey(events, func(a, b tally) tally {
		return tally{a.Count + b.Count, max(a.Newest, b.Newest)}
	}).WriteTo(&recorder{config: cfg, counts: map[string]int64{}})
}

// A recorder is the sink, and runs the sender. It charges each committed update the age of the oldest
// event that the update newly includes.
type recorder struct {
	config
	counts map[string]int64
	from   time.Time // the end of the warm-up
	ages   []time.Duration
}

func (r *recorder) Info() dstream.SinkInfo { return dstream.SinkInfo{Name: "latency"} }

func (r *recorder) Encode(part []byte, rows []dstream.Pair[string, tally]) ([]byte, error) {
	for _, row := range rows {
		part = binary.LittleEndian.AppendUint64(part, uint64(row.Value.Count))
		part = binary.LittleEndian.AppendUint64(part, uint64(row.Value.Newest))
		part = append(append(part, byte(len(row.Key))), row.Key...)
	}
	return part, nil
}

func (r *recorder) Open(context.Context, dstream.Output) (dstream.Publisher, error) {
	listener, err := net.Listen("tcp", r.Sender)
	if err != nil {
		return nil, err
	}
	r.from = time.Now().Add(r.Measure)
	go func() {
		defer listener.Close()
		if err := send(listener, r.from.Add(r.Measure)); err != nil {
			fmt.Fprintln(os.Stderr, "sending:", err)
		}
		if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(os.Interrupt) != nil {
			os.Exit(1)
		}
	}()
	return r, nil
}

// send keeps to its schedule whatever the reader does, so an engine that stalls is charged for the wait.
func send(listener net.Listener, until time.Time) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	out, line := bufio.NewWriterSize(conn, 64<<10), []byte(nil)
	for i, due := 0, time.Now(); due.Before(until); i, due = i+1, due.Add(gap) {
		for time.Until(due) > 0 {
			if err := out.Flush(); err != nil {
				return err
			}
			time.Sleep(500 * time.Microsecond)
		}
		line = strconv.AppendInt(append(line[:0], "key-"...), int64(i*7919%keys), 10)
		line = append(strconv.AppendInt(append(line, ','), due.UnixNano(), 10), '\n')
		_, _ = out.Write(line) // Flush reports it
	}
	return out.Flush()
}

func (r *recorder) Publish(_ context.Context, delivery dstream.Delivery) error {
	for part, err := range delivery.Parts {
		if err != nil {
			return err
		}
		for data, now := part.Data, time.Now(); len(data) > 0; data = data[17+data[16]:] {
			count, newest := int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint64(data[8:]))
			key := string(data[17:][:data[16]])
			oldest := time.Unix(0, newest).Add(-time.Duration(count-r.counts[key]-1) * keys * gap)
			r.counts[key] = count
			if now.After(r.from) {
				r.ages = append(r.ages, now.Sub(oldest))
			}
		}
	}
	return nil
}

func (r *recorder) Close() error {
	slices.Sort(r.ages)
	if len(r.ages) > 0 {
		at := func(percent int) float64 { return r.ages[len(r.ages)*percent/100].Seconds() * 1e3 }
		fmt.Printf("p50=%.1fms p99=%.1fms updates=%d\n", at(50), at(99), len(r.ages))
	}
	return nil
}
