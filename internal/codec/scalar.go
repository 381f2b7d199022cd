package codec

import (
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/weirstream/weir/internal/alloc"
)

// Number columns, smallest first.
var (
	signedColumns = []column{
		numberColumn[int8]{arrow.PrimitiveTypes.Int8},
		numberColumn[int16]{arrow.PrimitiveTypes.Int16},
		numberColumn[int32]{arrow.PrimitiveTypes.Int32},
		numberColumn[int64]{arrow.PrimitiveTypes.Int64},
	}
	unsignedColumns = []column{
		numberColumn[uint8]{arrow.PrimitiveTypes.Uint8},
		numberColumn[uint16]{arrow.PrimitiveTypes.Uint16},
		numberColumn[uint32]{arrow.PrimitiveTypes.Uint32},
		numberColumn[uint64]{arrow.PrimitiveTypes.Uint64},
	}
)

// scalarOf returns the column of a bool, number or string type, and nil for any other.
func scalarOf(t reflect.Type) column {
	if t == durationType {
		return numberColumn[int64]{arrow.FixedWidthTypes.Duration_ns}
	}
	switch t.Kind() {
	case reflect.Bool:
		return boolColumn{}
	case reflect.String:
		return stringColumn{}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return signedColumns[bits.TrailingZeros(uint(t.Size()))]
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return unsignedColumns[bits.TrailingZeros(uint(t.Size()))]
	case reflect.Float32:
		return numberColumn[float32]{arrow.PrimitiveTypes.Float32}
	case reflect.Float64:
		return numberColumn[float64]{arrow.PrimitiveTypes.Float64}
	case reflect.Complex64:
		return complexOf(reflect.TypeFor[float32]())
	case reflect.Complex128:
		return complexOf(reflect.TypeFor[float64]())
	default:
		return nil
	}
}

func complexOf(part reflect.Type) column {
	return newStruct(field{realName, 0, scalarOf(part)}, field{imagName, part.Size(), scalarOf(part)})
}

type numberColumn[N alloc.Number] struct{ arrow arrow.DataType }

func (c numberColumn[N]) dataType() arrow.DataType { return c.arrow }
func (numberColumn[N]) detach(unsafe.Pointer)      {}

func (c numberColumn[N]) encode(src vector) (*array.Data, error) {
	if src.narrow && c.arrow.ID() == arrow.INT64 {
		switch size := bits.Len64(magnitudes(src)); {
		case size < 8:
			return gather[int64, int8](arrow.PrimitiveTypes.Int8, src), nil
		case size < 16:
			return gather[int64, int16](arrow.PrimitiveTypes.Int16, src), nil
		case size < 32:
			return gather[int64, int32](arrow.PrimitiveTypes.Int32, src), nil
		}
	}
	return gather[N, N](c.arrow, src), nil
}

// magnitudes returns the bits that any int64 of src needs, apart from its sign. It stops once they pass 32.
func magnitudes(src vector) (all uint64) {
	for _, r := range src.runs {
		for i := 0; i < r.n && all>>32 == 0; i++ {
			v := *(*int64)(unsafe.Add(r.at(i), src.offset))
			all |= uint64(v ^ v>>63)
		}
	}
	return all
}

func gather[From, To alloc.Number](t arrow.DataType, src vector) *array.Data {
	values := alloc.Uncleared[To](src.n)
	rest := values
	for _, r := range src.runs { // src.all would not be inlined in generic code
		for i := range rest[:r.n] {
			rest[i] = To(*(*From)(unsafe.Add(r.base, uintptr(i)*r.stride+src.offset)))
		}
		rest = rest[r.n:]
	}
	return newData(t, src.n, validity{}, nil, cast[byte](values))
}

func (c numberColumn[N]) decode(src arrow.ArrayData, from int, dst run) error {
	switch src.DataType().ID() {
	case arrow.INT8:
		scatter[int8, N](src, from, dst)
	case arrow.INT16:
		scatter[int16, N](src, from, dst)
	case arrow.INT32:
		scatter[int32, N](src, from, dst)
	case arrow.UINT8:
		scatter[uint8, N](src, from, dst)
	case arrow.UINT16:
		scatter[uint16, N](src, from, dst)
	case arrow.UINT32:
		scatter[uint32, N](src, from, dst)
	case arrow.FLOAT32:
		scatter[float32, N](src, from, dst)
	default: // 64 bits widen to nothing
		scatter[N, N](src, from, dst)
	}
	return nil
}

func scatter[From, To alloc.Number](src arrow.ArrayData, from int, dst run) {
	base, stride := dst.base, dst.stride
	for i, v := range window[From](src, from, dst.n) {
		*(*To)(unsafe.Add(base, uintptr(i)*stride)) = To(v)
	}
}

type boolColumn struct{}

func (boolColumn) dataType() arrow.DataType { return arrow.FixedWidthTypes.Boolean }
func (boolColumn) detach(unsafe.Pointer)    {}

func (c boolColumn) encode(src vector) (*array.Data, error) {
	values := make([]byte, bitutil.BytesForBits(int64(src.n)))
	for i, p := range src.all() {
		values[i>>3] |= *(*byte)(p) << (i & 7)
	}
	return newData(c.dataType(), src.n, validity{}, nil, values), nil
}

func (boolColumn) decode(src arrow.ArrayData, from int, dst run) error {
	values, first := buffer[byte](src, 1), src.Offset()+from
	for i := range dst.n {
		*(*bool)(dst.at(i)) = bitutil.BitIsSet(values, first+i)
	}
	return nil
}
