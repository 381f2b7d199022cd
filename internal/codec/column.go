package codec

import (
	"errors"
	"iter"
	"math"
	"reflect"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// A column moves the values of one Go type in and out of Arrow arrays.
type column interface {
	dataType() arrow.DataType
	encode(src vector) (*array.Data, error)
	// decode fills dst, which is zeroed and not empty, from row from of src
	// onwards. The type of src has passed the matcher.
	decode(src arrow.ArrayData, from int, dst run) error
	// detach replaces what the value at p refers to with copies.
	detach(p unsafe.Pointer)
}

// nullable reports whether the column's Go type has a nil.
func nullable(c column) bool {
	switch c.(type) {
	case bytesColumn, *pointerColumn, *sliceColumn, *mapColumn:
		return true
	}
	return false
}

func arrowField(name string, c column) arrow.Field {
	return arrow.Field{Name: name, Type: c.dataType(), Nullable: nullable(c)}
}

var (
	errTooLarge = errors.New("one record cannot hold 2 GiB or 2^31 elements in a column: use smaller values or fewer rows")
	errNull     = errors.New("holds a null, which its Go type cannot: make it a pointer")
)

// maxOffset is the reach of Arrow's 32-bit offsets.
const maxOffset = math.MaxInt32

// decode is c.decode, but refuses nulls that the Go type cannot hold.
func decode(c column, src arrow.ArrayData, from int, dst run) error {
	if dst.n == 0 {
		return nil
	}
	if valid := validityOf(src); valid.bits != nil && !nullable(c) &&
		bitutil.CountSetBits(valid.bits, valid.offset+from, dst.n) != dst.n {
		return errNull
	}
	return c.decode(src, from, dst)
}

// A run is n Go values, stride bytes apart.
type run struct {
	base   unsafe.Pointer
	stride uintptr
	n      int
	filler bool // zero values that stand behind nil pointers; no user code may see them
}

func runOf[T any](values []T) run {
	return run{base: unsafe.Pointer(unsafe.SliceData(values)), stride: unsafe.Sizeof(values[0]), n: len(values)}
}

// allocate returns n zero values of sliceType's element type.
func allocate(sliceType reflect.Type, n int) run {
	return run{base: reflect.MakeSlice(sliceType, n, n).UnsafePointer(), stride: sliceType.Elem().Size(), n: n}
}

func (r run) at(i int) unsafe.Pointer { return unsafe.Add(r.base, uintptr(i)*r.stride) }

// slice returns the values from i up to j. It must not be empty.
func (r run) slice(i, j int) run { return run{base: r.at(i), stride: r.stride, n: j - i} }

func (r run) vector() vector { return vector{runs: []run{r}, n: r.n} }

// A vector is the Go values of a column, wherever they lie: the field at offset
// in each value of each run.
type vector struct {
	runs   []run
	offset uintptr
	n      int
	narrow bool // integers may take a smaller type than the column's
}

func (v *vector) add(r run) {
	v.runs = append(v.runs, r)
	v.n += r.n
}

// all yields the index and address of each value.
func (v vector) all() iter.Seq2[int, unsafe.Pointer] {
	return func(yield func(int, unsafe.Pointer) bool) {
		row := 0
		for _, r := range v.runs {
			for i := range r.n {
				if !yield(row, unsafe.Add(r.base, uintptr(i)*r.stride+v.offset)) {
					return
				}
				row++
			}
		}
	}
}

// validity says which rows of an array are not null. Without bits, all are.
type validity struct {
	bits   []byte
	offset int
	nulls  int // counted only while building
}

func validityOf(src arrow.ArrayData) validity {
	if src.NullN() == 0 {
		return validity{}
	}
	return validity{bits: buffer[byte](src, 0), offset: src.Offset()}
}

func (v *validity) has(row int) bool { return v.bits == nil || bitutil.BitIsSet(v.bits, v.offset+row) }

// setNull marks one of n rows as null.
func (v *validity) setNull(row, n int) {
	if v.bits == nil {
		v.bits = make([]byte, bitutil.BytesForBits(int64(n)))
		memory.Set(v.bits, 0xff)
	}
	bitutil.ClearBit(v.bits, row)
	v.nulls++
}

// newData assembles an array of n rows from Go memory, without copying.
func newData(t arrow.DataType, n int, valid validity, children []arrow.ArrayData, buffers ...[]byte) *array.Data {
	wrapped := make([]*memory.Buffer, 1+len(buffers))
	if valid.bits != nil {
		wrapped[0] = memory.NewBufferBytes(valid.bits)
	}
	for i, b := range buffers {
		wrapped[1+i] = memory.NewBufferBytes(b)
	}
	return array.NewData(t, n, wrapped, children, valid.nulls, 0)
}

// buffer returns the whole of an array's buffer i, or nil if it is empty.
func buffer[E any](src arrow.ArrayData, i int) []E {
	b := src.Buffers()[i]
	if b == nil || b.Len() == 0 {
		return nil
	}
	return cast[E](b.Bytes())
}

// window returns n entries of an array's values or offsets, from row from.
func window[E any](src arrow.ArrayData, from, n int) []E {
	return buffer[E](src, 1)[src.Offset()+from:][:n]
}

// cast reinterprets a slice. Neither element type may hold pointers.
func cast[To, From any](s []From) []To {
	var to To
	size := uintptr(len(s)) * unsafe.Sizeof(s[0])
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size/unsafe.Sizeof(to))
}

// valueAt returns the addressable value of type t at p.
func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }
