package sinks

import (
	"context"
	"slices"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/codec"
)

// funcRows is the most rows that a [Func] sink passes at once.
const funcRows = 1024

// Func calls send on the driver with committed rows, in order and at least once, up to about a
// thousand at a time. Calls never overlap, and send may keep the rows. After an error the same rows
// are passed again, with back-off, unless it is marked by [Reject] or [dstream.Permanent]. The name
// identifies the output in the checkpoint.
func Func[T any](name string, send func(ctx context.Context, rows []Item[T]) error) dstream.Sink[T] {
	rows, err := codec.For[T]()
	return funcSink[T]{name, send, rows, err}
}

type funcSink[T any] struct {
	name  string
	send  func(context.Context, []Item[T]) error
	codec *codec.Codec[T]
	err   error // why there is no codec
}

func (f funcSink[T]) Info() dstream.SinkInfo { return dstream.SinkInfo{Name: f.name} }

func (f funcSink[T]) Encode(part []byte, rows []T) ([]byte, error) {
	if f.err != nil {
		return part, f.err
	}
	record, err := f.codec.Encode(rows)
	if err != nil {
		return part, err
	}
	return appendChunk(part, "", func(dst []byte) ([]byte, error) { return codec.Marshal(dst, record) })
}

func (f funcSink[T]) Open(_ context.Context, output dstream.Output) (dstream.Publisher, error) {
	if f.err != nil {
		return nil, f.err
	}
	return &courier[T]{output: output, decode: f.decode, send: f.send, maxRows: funcRows}, nil
}

func (f funcSink[T]) decode(part []byte) (rows []T, err error) {
	for c := (chunk{}); err == nil && len(part) > 0; {
		if part, err = c.readNext(part); err == nil {
			rows, err = f.appendRows(rows, c.data)
		}
	}
	return rows, err
}

func (f funcSink[T]) appendRows(rows []T, encoded []byte) ([]T, error) {
	record, err := codec.Unmarshal(encoded)
	if err != nil {
		return nil, err
	}
	reader, err := f.codec.Reader(record)
	if err != nil {
		return nil, err
	}
	from := len(rows)
	rows = slices.Grow(rows, reader.Len())[:from+reader.Len()]
	return rows, reader.Read(rows[from:], 0)
}
