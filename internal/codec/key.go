package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
)

// KeyKind says whether a key's encoding is simply the key's own bytes.
type KeyKind uint8

// The kinds of key.
const (
	KeyOther  KeyKind = iota // anything else
	KeyString                // a string kind: its bytes
	KeyWord                  // an 8-byte integer kind: its bytes, little-endian
)

// Key is the canonical encoding of K: two keys are equal exactly when their
// encodings are. Stored state is placed by it, so it never changes.
//
//	integer      whatever its size, 8 bytes, little-endian; beside other parts a zig-zag
//	             varint, so that most such keys are short enough to lie inside a table
//	float        the 8 bytes of a float64, with one NaN and one zero
//	bool         1 byte
//	time.Time    8 bytes of Unix seconds, 4 of nanoseconds; it decodes in UTC
//	string       its bytes, after a uvarint length unless it is the whole key
//	marshaler    a uvarint length, then what MarshalBinary returns
//	array        its elements; those of a byte array take 1 byte each
//	struct       its fields in order of name, so that reordering them moves no key
type Key[K comparable] struct {
	kind     KeyKind
	plan     keyPlan
	marshals bool
}

// KeyFor returns the encoding of K, or an error that names the part of K that
// cannot be in a key.
func KeyFor[K comparable]() (*Key[K], error) {
	t := reflect.TypeFor[K]()
	col, err := derive(t)
	if err != nil {
		return nil, err
	}
	plan, err := planKey(col, t.String())
	if err != nil {
		return nil, err
	}
	for i, step := range plan {
		plan[i].varint = len(plan) > 1 && (arrow.IsInteger(step.id) || step.id == arrow.DURATION)
	}
	k := &Key[K]{plan: plan, marshals: slices.ContainsFunc(plan, func(s keyStep) bool { return s.marshaled != nil })}
	switch col.(type) {
	case stringColumn:
		k.kind = KeyString
	case numberColumn[int64], numberColumn[uint64]:
		k.kind = KeyWord
	}
	return k, nil
}

// Kind returns the kind of K.
func (k *Key[K]) Kind() KeyKind { return k.kind }

// Append appends the encoding of *key to dst. It panics if a MarshalBinary fails.
func (k *Key[K]) Append(dst []byte, key *K) []byte {
	switch {
	case k.kind == KeyString:
		return append(dst, *(*string)(unsafe.Pointer(key))...)
	case !k.marshals:
		return k.plan.appendPlain(dst, unsafe.Pointer(key))
	}
	escaping := *key // so that callers' keys may stay on the stack
	dst, err := k.plan.append(dst, unsafe.Pointer(&escaping))
	if err != nil {
		panic(fmt.Errorf("encode key: %w", err))
	}
	return dst
}

// AppendEach is Append for keys that lie stride bytes apart. It sets where in the result each one ends.
func (k *Key[K]) AppendEach(dst []byte, ends []int, first unsafe.Pointer, stride uintptr) []byte {
	if k.kind != KeyString && !k.marshals {
		return k.plan.appendEachPlain(dst, ends, first, stride)
	}
	for i := range ends {
		dst = k.Append(dst, (*K)(unsafe.Add(first, uintptr(i)*stride)))
		ends[i] = len(dst)
	}
	return dst
}

// Decode sets *key from src, which Append made. Strings may be views of src.
// It panics if an UnmarshalBinary fails.
func (k *Key[K]) Decode(src string, key *K) {
	switch {
	case k.kind == KeyString:
		*(*string)(unsafe.Pointer(key)) = src
	case !k.marshals:
		k.plan.decodePlain(src, unsafe.Pointer(key))
	default:
		var escaping K
		if err := k.plan.decode(src, unsafe.Pointer(&escaping)); err != nil {
			panic(fmt.Errorf("decode key: %w", err))
		}
		*key = escaping
	}
}

// planKey flattens the column of a key type, which errors call path.
func planKey(c column, path string) (keyPlan, error) {
	switch c := c.(type) {
	case *structColumn:
		return planStructKey(c, path)
	case *arrayColumn:
		elem, err := planKey(c.elems.column, path+"[]")
		var plan keyPlan
		for i := range c.len {
			plan = plan.with(elem, uintptr(i)*c.elems.size)
		}
		return plan, err
	case byteArrayColumn:
		return keyPlan{{id: arrow.FIXED_SIZE_BINARY, width: c.arrow.ByteWidth}}, nil
	case timeColumn:
		return keyPlan{{id: arrow.TIMESTAMP}}, nil
	case *marshaledColumn:
		return keyPlan{{marshaled: c}}, nil
	case *pointerColumn:
		return nil, fmt.Errorf("%s cannot be in a key: pointers compare by address, which does not travel; use the value itself", path)
	default:
		return keyPlan{{id: c.dataType().ID()}}, nil
	}
}

func planStructKey(c *structColumn, path string) (keyPlan, error) {
	if c.skipped != "" {
		return nil, fmt.Errorf("%s.%s cannot be in a key: leaving it out would merge keys that differ; remove the field or its `weir:\"-\"` tag", path, c.skipped)
	}
	var plan keyPlan
	for _, f := range slices.SortedFunc(slices.Values(c.fields), func(a, b field) int { return strings.Compare(a.name, b.name) }) {
		part, err := planKey(f.column, path+"."+f.name)
		if err != nil {
			return nil, err
		}
		plan = plan.with(part, f.offset)
	}
	return plan, nil
}
