package executor

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow/flight"

	"github.com/weirstream/weir/internal/block"
	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/wire"
)

// flightService serves blocks. The inputs of a node differ in schema, so each message's body is an
// Arrow IPC stream of its own; its metadata is the attempt, the input and the block's index.
type flightService struct {
	flight.BaseFlightServer
	blocks *shuffleStore
}

func (f *flightService) DoGet(request *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	t, err := wire.Decode[ticket](request.Ticket)
	if err != nil {
		return err
	}
	var body []byte // Send has copied it when it returns
	return f.blocks.read(t, func(attempt, input int, b block.Block) (err error) {
		if b, err = b.Load(); err != nil {
			return err
		}
		if body, err = codec.Marshal(body[:0], b.Record); err != nil {
			return err
		}
		head := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(attempt)), uint32(input))
		return stream.Send(&flight.FlightData{AppMetadata: b.AppendIndex(head), DataBody: body})
	})
}

func (e *Executor) readRemote(ctx context.Context, addr string, t ticket, visit visitor) error {
	request, err := wire.Marshal(t)
	if err != nil {
		return err
	}
	stream, err := flight.NewClientFromConn(e.Peers.Get(addr).GRPC(), nil).DoGet(ctx, &flight.Ticket{Ticket: request})
	if err != nil {
		return err
	}
	for {
		data, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		b, _, err := block.ReadIndex(data.AppMetadata[8:])
		if err != nil {
			return err
		}
		if b.Record, err = codec.Unmarshal(data.DataBody); err != nil {
			return err
		}
		attempt, input := binary.LittleEndian.Uint32(data.AppMetadata), binary.LittleEndian.Uint32(data.AppMetadata[4:])
		if err := visit(int(attempt), int(input), b); err != nil {
			return err
		}
	}
}
