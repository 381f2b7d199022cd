package driver

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/executor"
	"github.com/weirstream/weir/internal/checkpoint"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/wire"
)

// A receiver is the planner of a source that pushes: it treats the log that the source fills on some
// executor as a replayable input.
type receiver struct {
	node      int
	log       string
	next      uint64 // the first block in no plan
	committed atomic.Uint64

	host      *peer
	mode      executor.Mode
	lastError string
}

// placeReceiver decides, before each batch, where a receiver runs. One that moves is stopped first,
// so that it frees its address and loses nothing that it had not yet logged.
func (d *Driver) placeReceiver(s *source, mode executor.Mode) {
	r := s.receiver
	id, _ := d.scheduler.PlaceReceiver(s.node.ID, s.node.OnDriver)
	old, host := r.host, d.roster.peers[id]
	if old != nil && old != host {
		if _, err := executor.DropReceiver.Do(old.ctx, old.conn, r.node); err != nil && old.ctx.Err() == nil {
			d.log.Warn("a receiver did not stop cleanly", "source", s.subject, "error", err)
		}
	}
	if host != nil && host != old {
		d.log.Info("starting a receiver", "source", s.subject, "executor", host.ID)
	}
	r.host, r.mode = host, mode
	if s.ended {
		r.mode = executor.Stopped
	}
}

// moveReceiver places a receiver between batches, and starts it without waiting for the next.
func (d *Driver) moveReceiver(s *source) {
	r := s.receiver
	d.placeReceiver(s, r.mode)
	if r.host != nil {
		start := executor.PollRequest{Source: r.node, Log: r.log, From: r.next, Committed: r.committed.Load(), Mode: r.mode}
		_, _ = executor.Poll.Do(r.host.ctx, r.host.conn, start) // the next batch meets any error again
	}
}

func (r *receiver) Resume(positions map[string][]byte) (err error) {
	r.next, err = checkpoint.NextBlock(positions)
	return err
}

func (r *receiver) Confirm(_ context.Context, moved map[string][]byte) error {
	block, err := checkpoint.NextBlock(moved)
	r.committed.Store(block)
	return err
}

// minSplitBytes is the least input that is worth a task of its own.
const minSplitBytes = 4 << 20

func (r *receiver) Next(_ context.Context, limits dstream.Limits) (offer dstream.Offer[[]byte], moved map[string][]byte, err error) {
	if r.host == nil {
		return offer, nil, errors.New("there is no executor to run it on")
	}
	request := executor.PollRequest{
		Source: r.node, Log: r.log, From: r.next, Committed: r.committed.Load(), Mode: r.mode, MaxRows: limits.Rows,
	}
	if limits.Rows == 0 || limits.PartitionRows > 0 && limits.PartitionRows < limits.Rows {
		request.MaxRows = limits.PartitionRows
	}
	// A large range is asked for in pieces, so that several slots can work on it.
	piece := max(limits.Bytes/int64(2*limits.Tasks), minSplitBytes)
	for left := limits.Bytes; ; {
		request.MaxBytes = min(left, piece)
		logged, err := executor.Poll.Do(r.host.ctx, r.host.conn, request)
		if err != nil && len(offer.Splits) > 0 {
			break // it will come again
		} else if err != nil {
			return offer, nil, err
		}
		r.lastError, offer.Ended, offer.Lag = logged.Problem, logged.Ended, map[string]int64{checkpoint.ReceivedPartition: logged.LagRows}
		if logged.To == request.From {
			break
		}
		part, err := wire.Marshal(plan.Received{Log: r.log, From: request.From, To: logged.To})
		if err != nil {
			return offer, nil, err
		}
		offer.Splits = append(offer.Splits, dstream.Split[[]byte]{Partition: checkpoint.ReceivedPartition, Range: part, Bytes: logged.Bytes})
		request.From, left = logged.To, left-logged.Bytes
		if left <= 0 || logged.LagRows == 0 || request.MaxRows > 0 {
			break
		}
	}
	if request.From == r.next {
		return offer, nil, nil
	}
	r.next = request.From
	return offer, checkpoint.AtBlock(r.next), nil
}
