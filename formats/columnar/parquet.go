package columnar

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/weirstream/weir/internal/scan"
)

// parquetRows is how many rows are decoded at once.
const parquetRows = 8 * scan.VectorRows

type parquetFile struct {
	*pqarrow.FileReader
	columns *arrow.Schema
	// written is the schema that an Arrow writer stored, or else columns.
	written *arrow.Schema
}

func openParquet(f *guardedFile) (container, error) {
	const magic = "PAR1"
	switch {
	case f.Size() >= int64(len(magic)) && !f.has(0, magic):
		return nil, errors.New("it is not a Parquet file")
	case f.Size() <= 2*int64(len(magic)) || !f.has(-int64(len(magic)), magic):
		return nil, scan.ErrIncomplete
	}
	vetParquetFooter(f.footer(magic))
	properties := parquet.NewReaderProperties(new(bounded))
	properties.BufferedStreamEnabled, properties.BufferSize = true, min(f.Size(), 256<<10) // not a whole column at once
	raw, err := file.NewParquetReader(f, file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	var p parquetFile
	if stored := raw.MetaData().KeyValueMetadata().FindValue("ARROW:schema"); stored != nil {
		if p.written, err = storedSchema(*stored); err != nil {
			return nil, fmt.Errorf("the file is corrupt: its Arrow schema: %w", err)
		}
	}
	if p.FileReader, err = pqarrow.NewFileReader(raw, pqarrow.ArrowReadProperties{BatchSize: parquetRows}, new(bounded)); err != nil {
		return nil, err
	}
	expect(p.rowsBefore(raw.NumRowGroups()) == raw.NumRows(), "its row groups do not add up to its rows")
	p.columns, err = p.Schema()
	p.written = cmp.Or(p.written, p.columns)
	return p, err
}

// withDurations gives durations back their unit. Parquet stores them as plain integers, and the
// library does not restore them from the written schema.
func withDurations(data arrow.ArrayData, written arrow.DataType) arrow.ArrayData {
	dataType, children := data.DataType(), slices.Clone(data.Children())
	nested, isNested := written.(arrow.NestedType)
	switch {
	case written.ID() == arrow.DURATION && dataType.ID() == arrow.INT64:
		dataType = written
	case isNested && nested.NumFields() == len(children):
		for i, field := range nested.Fields() {
			children[i] = withDurations(children[i], field.Type)
		}
	default:
		return data
	}
	return array.NewData(dataType, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}

func (p parquetFile) schema() *arrow.Schema { return p.columns }

func (p parquetFile) parts() []scan.Part {
	var parts []scan.Part
	for _, group := range p.ParquetReader().MetaData().RowGroups {
		parts = append(parts, scan.Part{Bytes: max(group.TotalByteSize, 1), Rows: group.NumRows})
	}
	return parts
}

func (p parquetFile) rowsBefore(part int) (rows int64) {
	for _, group := range p.ParquetReader().MetaData().RowGroups[:part] {
		rows += group.NumRows
	}
	return rows
}

// records reads column by column. The library's record reader would do so on goroutines of its own,
// where a panic cannot be caught, and takes a column that ends early for the end of the rows.
func (p parquetFile) records(part int, wanted []int) (func() (arrow.Record, error), error) {
	readers := make([]*columnReader, len(wanted))
	for i, column := range wanted {
		var err error
		if readers[i], err = p.openColumn(p.Manifest.Fields[column], part); err != nil {
			return nil, fmt.Errorf("column %s: %w", p.columns.Field(column).Name, err)
		}
	}
	left := p.ParquetReader().MetaData().RowGroups[part].NumRows
	step := int64(parquetRows)
	if slices.ContainsFunc(readers, func(c *columnReader) bool { return c.atOnce }) {
		step = left
	}
	return func() (arrow.Record, error) {
		if left <= 0 {
			return nil, nil
		}
		rows := min(left, step)
		left -= rows
		return p.nextRecord(readers, wanted, rows)
	}, nil
}

func (p parquetFile) nextRecord(readers []*columnReader, wanted []int, rows int64) (arrow.Record, error) {
	fields, arrays := make([]arrow.Field, len(readers)), make([]arrow.Array, len(readers))
	for i, reader := range readers {
		name := reader.Field().Name
		values, err := reader.next(rows)
		if errors.Is(err, io.EOF) || err == nil && int64(values.Len()) != rows {
			err = errors.New("it has too few values")
		}
		if err == nil {
			arrays[i] = values.Chunk(0)
			if len(values.Chunks()) > 1 {
				arrays[i], err = array.Concatenate(values.Chunks(), new(bounded))
			}
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", name, err)
		}
		arrays[i] = array.MakeFromData(withDurations(arrays[i].Data(), p.written.Field(wanted[i]).Type))
		fields[i] = arrow.Field{Name: name, Type: arrays[i].DataType(), Nullable: true}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, rows), nil
}
