// Package alloc makes buffers that are about to be overwritten.
package alloc

import (
	"strings"
	"unsafe"
)

// A Number is a type that holds no pointer.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Uncleared returns n numbers, every one of which the caller must set before it is read. Unlike make,
// a Builder does not first fill its memory with zeros, which would cost as much as setting them.
func Uncleared[N Number](n int) []N {
	var b strings.Builder
	b.Grow((n*int(unsafe.Sizeof(N(0))) + 8) &^ 7) // a multiple of 8 is aligned to 8
	b.WriteByte(0)                                // an empty string need not point anywhere
	return unsafe.Slice((*N)(unsafe.Pointer(unsafe.StringData(b.String()))), n)
}
