package table

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/internal/alloc"
	"github.com/weirstream/weir/internal/codec"
)

// A key is a canonical key encoding in two words. Up to 15 bytes lie in the words themselves, with
// their length in the top byte. A longer one has its hash in lo and, in a table, its offset in hi.
type key struct{ lo, hi uint64 }

const (
	maxInline = 15
	wordTag   = 8 << 56
	longTag   = 0xFF << 56
	vacantTag = 0xFE << 56 // an entry that holds no key
)

func (k key) isLong() bool { return k.hi >= longTag }

// hash mixes a key with a seed. Key groups are stored in checkpoints, so it must never change.
func (k key) hash(seed uint64) uint64 {
	high, low := bits.Mul64(k.lo^seed, min(k.hi, longTag)^0xd1b54a32d192ed03)
	high, low = bits.Mul64(high^low, 0x9fb21c651e98df25)
	return high ^ low
}

const groupSeed, pageSeed = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f

func (k key) bucket(seed uint64, n int) int32 { return int32(k.hash(seed) >> 32 * uint64(n) >> 32) }

// inlineMasks keeps the first n bytes of two words.
var inlineMasks = func() (masks [maxInline + 1]key) {
	for n := range masks {
		masks[n] = key{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// Keys is a vector of keys made ready for a table, and the scratch space of one lookup.
type Keys struct {
	packed []key
	long   []string // the bytes of the long ones, at the same index
	ids    []ID
	words  []uint64
	missed []int32
}

// Len returns the number of keys.
func (ks *Keys) Len() int { return len(ks.packed) }

// Groups writes the key group of each key to dst, out of n groups.
func (ks *Keys) Groups(dst []int32, n int) { ks.buckets(dst, groupSeed, n) }

// Pages is like Groups, but spreads the keys of one group.
func (ks *Keys) Pages(dst []int32, n int) { ks.buckets(dst, pageSeed, n) }

func (ks *Keys) buckets(dst []int32, seed uint64, n int) {
	dst = dst[:len(ks.packed)]
	for i, k := range ks.packed {
		dst[i] = k.bucket(seed, n)
	}
}

func (ks *Keys) resize(n int) {
	if cap(ks.packed) < n {
		size := max(n, 2*cap(ks.packed))
		*ks = Keys{make([]key, size), make([]string, size), make([]ID, size), make([]uint64, size), make([]int32, size)}
	}
	ks.packed, ks.long, ks.ids, ks.words, ks.missed = ks.packed[:n], ks.long[:n], ks.ids[:n], ks.words[:n], ks.missed[:n]
}

// packStrings packs strings that lie stride bytes apart. It loads 16 bytes and masks them, as a
// branch on the length would be mispredicted. The load stays inside the string's page, so it cannot
// fault, and the bytes past the string, which may be anyone's, are never used.
//
//go:norace
//go:nocheckptr
func (ks *Keys) packStrings(first unsafe.Pointer, stride uintptr) {
	const page = 4096
	for i := range ks.packed {
		s := *(*string)(unsafe.Add(first, uintptr(i)*stride))
		data := unsafe.Pointer(unsafe.StringData(s))
		if uint(len(s)-1) >= maxInline || uintptr(data)%page > page-16 {
			ks.packAny(i, s)
			continue
		}
		words := (*[16]byte)(data)
		ks.packed[i] = inline(binary.LittleEndian.Uint64(words[:]), binary.LittleEndian.Uint64(words[8:]), len(s))
	}
}

// packEncoded packs keys that lie end to end in a buffer with 16 bytes to spare.
func (ks *Keys) packEncoded(encoded []byte, ends []int) {
	start := 0
	for i, end := range ends {
		if end-start > maxInline {
			ks.packAny(i, view(encoded[start:end]))
		} else {
			words := encoded[start : start+16]
			ks.packed[i] = inline(binary.LittleEndian.Uint64(words), binary.LittleEndian.Uint64(words[8:]), end-start)
		}
		start = end
	}
}

// inline makes a key of the first n bytes of two words.
func inline(lo, hi uint64, n int) key {
	mask := inlineMasks[n&maxInline]
	return key{lo & mask.lo, hi&mask.hi | uint64(n)<<56}
}

func (ks *Keys) packAny(i int, s string) {
	if len(s) > maxInline {
		ks.packed[i], ks.long[i] = key{xxh3.HashString(s), longTag}, s
		return
	}
	var words [16]byte
	words[maxInline] = byte(copy(words[:], s))
	ks.packed[i] = key{binary.LittleEndian.Uint64(words[:]), binary.LittleEndian.Uint64(words[8:])}
}

// A Packer converts between keys of type K and their form in a table. It is for one goroutine.
type Packer[K comparable] struct {
	codec   *codec.Key[K]
	kind    codec.KeyKind
	keys    Keys
	encoded []byte   // reused by each Pack
	ends    []int    // in encoded
	views   []string // of unpacked encodings
	text    []byte   // fresh memory for unpacked strings
	one     [1]K
}

// NewPacker returns a packer for the keys that c encodes.
func NewPacker[K comparable](c *codec.Key[K]) *Packer[K] {
	return &Packer[K]{codec: c, kind: c.Kind()}
}

// A Pair is a row with a key.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// String gives "(key, value)".
func (p Pair[K, V]) String() string { return fmt.Sprintf("(%+v, %+v)", p.Key, p.Value) }

// Pack packs keys. The result is valid until the packer's next use.
func (p *Packer[K]) Pack(keys []K) *Keys {
	return p.pack(unsafe.Pointer(unsafe.SliceData(keys)), unsafe.Sizeof(keys[0]), len(keys))
}

// PackOne is Pack for a single key.
func (p *Packer[K]) PackOne(key K) *Keys {
	p.one[0] = key
	return p.Pack(p.one[:])
}

// PackPairs is Pack for the keys of rows.
func PackPairs[K comparable, V any](p *Packer[K], rows []Pair[K, V]) *Keys {
	return p.pack(unsafe.Pointer(unsafe.SliceData(rows)), unsafe.Sizeof(rows[0]), len(rows))
}

func (p *Packer[K]) pack(first unsafe.Pointer, stride uintptr, n int) *Keys {
	p.keys.resize(n)
	switch p.kind {
	case codec.KeyString:
		p.keys.packStrings(first, stride)
	case codec.KeyWord:
		for i := range p.keys.packed {
			p.keys.packed[i] = key{*(*uint64)(unsafe.Add(first, uintptr(i)*stride)), wordTag}
		}
	default:
		p.ends = slices.Grow(p.ends[:0], n)[:n]
		p.encoded = slices.Grow(p.codec.AppendEach(p.encoded[:0], p.ends, first, stride), 16)
		p.keys.packEncoded(p.encoded, p.ends)
	}
	return &p.keys
}

// unpack is the inverse of pack. The strings that it sets stay valid for ever.
func (p *Packer[K]) unpack(x *index, ids []ID, first unsafe.Pointer, stride uintptr) {
	switch p.kind {
	case codec.KeyString:
		p.text = x.unpackStrings(ids, p.text, first, stride)
	case codec.KeyWord:
		for i, id := range ids {
			*(*uint64)(unsafe.Add(first, uintptr(i)*stride)) = x.keys[id].lo
		}
	default:
		p.views = slices.Grow(p.views[:0], len(ids))[:len(ids)]
		p.text = x.unpackStrings(ids, p.text, unsafe.Pointer(unsafe.SliceData(p.views)), unsafe.Sizeof(""))
		for i, encoding := range p.views {
			p.codec.Decode(encoding, (*K)(unsafe.Add(first, uintptr(i)*stride)))
		}
	}
}

// unpackStrings sets strings that lie stride bytes apart. If it must copy short ones, it takes their bytes
// from the front of text, and returns what is left of that.
func (x *index) unpackStrings(ids []ID, text []byte, first unsafe.Pointer, stride uintptr) []byte {
	keys, lend := x.keys, x.lends
	for i, id := range ids {
		k, dst := keys[id], (*string)(unsafe.Add(first, uintptr(i)*stride))
		if k.isLong() {
			*dst = longBytes(k, x.arena)
			continue
		}
		if lend {
			*dst = unsafe.String((*byte)(unsafe.Pointer(&keys[id])), k.hi>>56)
			continue
		}
		if len(text) < 16 {
			text = alloc.Uncleared[byte](16 * max(len(ids)-i, 64))
		}
		binary.LittleEndian.PutUint64(text, k.lo)
		binary.LittleEndian.PutUint64(text[8:], k.hi)
		*dst, text = view(text[:k.hi>>56]), text[k.hi>>56:]
	}
	return text
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
