package codec

import (
	"encoding/binary"
	"math"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
)

// A keyPlan lists the leaves of a key type in the order of their encodings.
type keyPlan []keyStep

type keyStep struct {
	id        arrow.Type // TIMESTAMP stands for time.Time
	offset    uintptr
	width     int              // of a byte array
	varint    bool             // an integer that is not the whole key
	marshaled *marshaledColumn // if set, id is not
}

// with appends the steps of a part that lies at offset.
func (plan keyPlan) with(part keyPlan, offset uintptr) keyPlan {
	for _, step := range part {
		step.offset += offset
		plan = append(plan, step)
	}
	return plan
}

func (plan keyPlan) append(dst []byte, key unsafe.Pointer) ([]byte, error) {
	for i, step := range plan {
		if step.marshaled == nil {
			dst = plan[i:i+1].appendPlain(dst, key)
			continue
		}
		blob, err := step.marshaled.marshal(unsafe.Add(key, step.offset))
		if err != nil {
			return nil, err
		}
		dst = append(binary.AppendUvarint(dst, uint64(len(blob))), blob...)
	}
	return dst, nil
}

func (plan keyPlan) decode(src string, key unsafe.Pointer) error {
	for i, step := range plan {
		if step.marshaled == nil {
			src = plan[i:i+1].decodePlain(src, key)
			continue
		}
		var blob string
		blob, src = cutString(src)
		if err := step.marshaled.unmarshal(unsafe.Add(key, step.offset), []byte(blob)); err != nil {
			return err
		}
	}
	return nil
}

// appendPlain is append for a plan with no marshalers.
func (plan keyPlan) appendPlain(dst []byte, key unsafe.Pointer) []byte {
	var end [1]int
	return plan.appendEachPlain(dst, end[:], key, 0)
}

func (plan keyPlan) appendEachPlain(dst []byte, ends []int, first unsafe.Pointer, stride uintptr) []byte {
	for row := range ends {
		key := unsafe.Add(first, uintptr(row)*stride)
		for i := range plan {
			step := &plan[i]
			p := unsafe.Add(key, step.offset)
			switch {
			case step.varint && step.id == arrow.INT64: // the usual part, without a call
				dst = binary.AppendVarint(dst, *(*int64)(p))
			case step.varint:
				dst = binary.AppendVarint(dst, int64(loadWord(step.id, p)))
			case step.id == arrow.STRING:
				s := *(*string)(p)
				dst = append(binary.AppendUvarint(dst, uint64(len(s))), s...)
			case step.id == arrow.BOOL:
				dst = append(dst, *(*byte)(p))
			case step.id == arrow.FIXED_SIZE_BINARY:
				dst = append(dst, unsafe.Slice((*byte)(p), step.width)...)
			case step.id == arrow.TIMESTAMP:
				t := (*time.Time)(p)
				dst = binary.LittleEndian.AppendUint64(dst, uint64(t.Unix()))
				dst = binary.LittleEndian.AppendUint32(dst, uint32(t.Nanosecond()))
			default:
				dst = binary.LittleEndian.AppendUint64(dst, loadWord(step.id, p))
			}
		}
		ends[row] = len(dst)
	}
	return dst
}

// decodePlain is the inverse of appendPlain. It returns the rest of src.
func (plan keyPlan) decodePlain(src string, key unsafe.Pointer) string {
	for i := range plan {
		step := &plan[i]
		p := unsafe.Add(key, step.offset)
		if step.varint {
			n, size := binary.Varint(view(src))
			storeWord(step.id, p, uint64(n))
			src = src[size:]
			continue
		}
		switch step.id {
		case arrow.STRING:
			*(*string)(p), src = cutString(src)
		case arrow.BOOL:
			*(*bool)(p), src = src[0] != 0, src[1:]
		case arrow.FIXED_SIZE_BINARY:
			src = src[copy(unsafe.Slice((*byte)(p), step.width), src):]
		case arrow.TIMESTAMP:
			unix, nanos := binary.LittleEndian.Uint64(view(src)), binary.LittleEndian.Uint32(view(src[8:]))
			*(*time.Time)(p), src = time.Unix(int64(unix), int64(nanos)).UTC(), src[12:]
		default:
			storeWord(step.id, p, binary.LittleEndian.Uint64(view(src)))
			src = src[8:]
		}
	}
	return src
}

// loadWord returns the canonical 64 bits of the number at p.
func loadWord(id arrow.Type, p unsafe.Pointer) uint64 {
	switch id {
	case arrow.INT64, arrow.UINT64, arrow.DURATION:
		return *(*uint64)(p)
	case arrow.INT8:
		return uint64(*(*int8)(p))
	case arrow.INT16:
		return uint64(*(*int16)(p))
	case arrow.INT32:
		return uint64(*(*int32)(p))
	case arrow.UINT8:
		return uint64(*(*uint8)(p))
	case arrow.UINT16:
		return uint64(*(*uint16)(p))
	case arrow.UINT32:
		return uint64(*(*uint32)(p))
	case arrow.FLOAT32:
		return floatWord(float64(*(*float32)(p)))
	default:
		return floatWord(*(*float64)(p))
	}
}

func storeWord(id arrow.Type, p unsafe.Pointer, word uint64) {
	switch id {
	case arrow.INT8, arrow.UINT8:
		*(*uint8)(p) = uint8(word)
	case arrow.INT16, arrow.UINT16:
		*(*uint16)(p) = uint16(word)
	case arrow.INT32, arrow.UINT32:
		*(*uint32)(p) = uint32(word)
	case arrow.FLOAT32:
		*(*float32)(p) = float32(math.Float64frombits(word))
	default:
		*(*uint64)(p) = word
	}
}

func floatWord(f float64) uint64 {
	const quietNaN = 0x7ff8 << 48
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return quietNaN
	default:
		return math.Float64bits(f)
	}
}

// cutString splits a string with a uvarint length off the front of src.
func cutString(src string) (s, rest string) {
	length, n := binary.Uvarint(view(src))
	return src[n:][:length], src[n:][length:]
}

// view returns the bytes of s, for reading only.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
