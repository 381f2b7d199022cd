package codec

import (
	"fmt"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// A field is a named column at an offset in a struct.
type field struct {
	name   string
	offset uintptr
	column column
}

// decode fills the field in each struct of dst.
func (f field) decode(src arrow.ArrayData, from int, dst run) error {
	if dst.n == 0 {
		return nil
	}
	dst.base = unsafe.Add(dst.base, f.offset)
	return f.blame(decode(f.column, src, from, dst))
}

func (f field) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("field %s: %w", f.name, err)
}

type structColumn struct {
	arrow   *arrow.StructType
	fields  []field
	skipped string // the Go name of a field tagged `weir:"-"`, if there is one
}

func newStruct(fields ...field) *structColumn {
	described := make([]arrow.Field, len(fields))
	for i, f := range fields {
		described[i] = arrowField(f.name, f.column)
	}
	return &structColumn{arrow: arrow.StructOf(described...), fields: fields}
}

func (c *structColumn) dataType() arrow.DataType { return c.arrow }

func (c *structColumn) encode(src vector) (*array.Data, error) {
	children, err := c.encodeFields(src)
	if err != nil {
		return nil, err
	}
	if fields := c.narrowed(children); fields != nil {
		return newData(arrow.StructOf(fields...), src.n, validity{}, children), nil
	}
	return newData(c.arrow, src.n, validity{}, children), nil
}

// narrowed describes encoded fields, or returns nil if they all have their columns' own types.
func (c *structColumn) narrowed(children []arrow.ArrayData) (fields []arrow.Field) {
	for i, child := range children {
		if child.DataType() == c.arrow.Field(i).Type {
			continue
		}
		if fields == nil {
			fields = c.arrow.Fields()
		}
		fields[i].Type = child.DataType()
	}
	return fields
}

func (c *structColumn) encodeFields(src vector) ([]arrow.ArrayData, error) {
	children := make([]arrow.ArrayData, len(c.fields))
	for i, f := range c.fields {
		child, err := f.column.encode(vector{runs: src.runs, offset: src.offset + f.offset, n: src.n, narrow: src.narrow})
		if err != nil {
			return nil, f.blame(err)
		}
		children[i] = child
	}
	return children, nil
}

func (c *structColumn) decode(src arrow.ArrayData, from int, dst run) error {
	stored := src.DataType().(*arrow.StructType)
	for i, f := range c.fields {
		if at := findField(stored, f.name, i); at >= 0 {
			if err := f.decode(src.Children()[at], src.Offset()+from, dst); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *structColumn) detach(p unsafe.Pointer) {
	for _, f := range c.fields {
		f.column.detach(unsafe.Add(p, f.offset))
	}
}
