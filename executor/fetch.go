package executor

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/scheduler"
)

// lostInput says that an executor did not give its shuffle output.
type lostInput struct {
	holder scheduler.ExecutorID
	err    error
}

func (l *lostInput) Error() string {
	return fmt.Sprintf("fetching blocks from executor %s: %v", l.holder, l.err)
}

// maxFetches is how many executors a task reads from at once.
const maxFetches = 16

// fetch gathers a task's blocks, with one request to each executor that holds any. They are returned
// by input, in the order of from, however they arrive.
func (e *Executor) fetch(t *plan.Task, from []Location) ([][]block.Block, error) {
	inputs := len(t.Root.Inputs)
	byHolder := map[scheduler.ExecutorID][]int{}
	for i, location := range from {
		byHolder[location.Executor] = append(byHolder[location.Executor], i)
	}
	gathered := make([][]block.Block, inputs*len(from))
	fetches, ctx := errgroup.WithContext(t.Context)
	fetches.SetLimit(maxFetches)
	for _, indexes := range byHolder {
		request := ticket{Node: t.Root.ID, Inputs: inputs, Partition: t.Partition}
		for _, i := range indexes {
			request.Attempts = append(request.Attempts, from[i].Attempt)
		}
		slot := func(attempt, input int) *[]block.Block { return &gathered[input*len(from)+indexes[attempt]] }
		fetches.Go(func() error { return e.fetchFrom(ctx, from[indexes[0]], request, t.Blocks, slot) })
	}
	if err := fetches.Wait(); err != nil {
		return nil, err
	}
	blocks := make([][]block.Block, inputs)
	for i, some := range gathered {
		blocks[i/len(from)] = append(blocks[i/len(from)], some...)
	}
	return blocks, nil
}

// fetchFrom appends one executor's blocks to their slots. Those that come over the network are charged to pool.
func (e *Executor) fetchFrom(ctx context.Context, from Location, request ticket, pool *block.Pool, slot func(attempt, input int) *[]block.Block) error {
	var err, spillErr error
	keep := func(attempt, input int, b block.Block) error {
		if to := slot(attempt, input); from.Executor == e.ID || pool.Fits(b.Bytes()) {
			*to = append(*to, b)
		} else {
			*to, spillErr = pool.Spill(*to, b)
		}
		return spillErr
	}
	if from.Executor == e.ID {
		err = e.shuffle.read(request, keep)
	} else {
		err = e.readRemote(ctx, from.Addr, request, keep)
	}
	if err != nil && spillErr == nil {
		return &lostInput{from.Executor, err}
	}
	return spillErr
}
