package table

import (
	"math"
	"unsafe"

	"github.com/weirstream/weir/internal/codec"
)

// A Lookup maps keys to numbers above 0. It is filled with Put, sealed, and then only read.
//
// While its keys are integers that lie close together, as those of a database's tables mostly do, it is
// an array by key, where a lookup has one cache miss and not three.
type Lookup[K comparable] struct {
	packer *Packer[K]
	hashed Table[int32]

	isArray     bool
	least, most int64 // of the keys, waiting or not, while it is an array
	first       int64 // the key of array[0]
	array       []int32
	inArray     int

	// Rows are held back so that room can be made for many at once: growing takes longer than filling.
	waiting     [][]Pair[K, int32]
	waitingRows int
}

const (
	// maxSpread is how many slots of an array a key may take. With more, hashing takes less memory.
	maxSpread = 8
	// mostWaiting is how many rows are held back, unless the lookup has more keys than that.
	mostWaiting = 2 << 20
)

// NewLookup returns an empty Lookup.
func NewLookup[K comparable](keys *codec.Key[K]) *Lookup[K] {
	l := &Lookup[K]{packer: NewPacker(keys), isArray: keys.Kind() == codec.KeyWord, least: math.MaxInt64, most: math.MinInt64}
	l.hashed.Reserve(0)
	return l
}

func word[K any](key *K) int64 { return *(*int64)(unsafe.Pointer(key)) }

// Put adds a vector of rows, which it keeps. A later row replaces an earlier one with the same key.
func (l *Lookup[K]) Put(rows []Pair[K, int32]) {
	if l.isArray {
		for i := range rows {
			l.least, l.most = min(l.least, word(&rows[i].Key)), max(l.most, word(&rows[i].Key))
		}
	}
	l.waiting, l.waitingRows = append(l.waiting, rows), l.waitingRows+len(rows)
	if l.waitingRows >= max(l.hashed.Len(), l.inArray, mostWaiting) {
		l.Seal()
	}
}

// Seal makes all that was put available to Find.
func (l *Lookup[K]) Seal() {
	switch {
	case l.waitingRows == 0:
	case l.isArray && uint64(l.most-l.least) < maxSpread*uint64(l.inArray+l.waitingRows):
		l.fillArray()
	default:
		l.leaveArray()
		l.fillHashed()
	}
	l.waiting, l.waitingRows = nil, 0
}

func (l *Lookup[K]) fillArray() {
	if size := int(l.most-l.least) + 1; size > len(l.array) {
		grown := makeLarge[int32](size, size)
		if l.array != nil {
			copy(grown[l.first-l.least:], l.array)
		}
		l.array, l.first = grown, l.least
	}
	for _, rows := range l.waiting {
		for i := range rows {
			number := &l.array[word(&rows[i].Key)-l.first]
			if *number == 0 {
				l.inArray++
			}
			*number = rows[i].Value
		}
	}
}

// leaveArray puts the array's entries ahead of the waiting rows.
func (l *Lookup[K]) leaveArray() {
	var vectors [][]Pair[K, int32]
	for i, number := range l.array {
		if number == 0 {
			continue
		}
		if len(vectors) == 0 || len(vectors[len(vectors)-1]) == VectorIDs {
			vectors = append(vectors, make([]Pair[K, int32], 0, VectorIDs))
		}
		key, last := l.first+int64(i), &vectors[len(vectors)-1]
		*last = append(*last, Pair[K, int32]{*(*K)(unsafe.Pointer(&key)), number})
	}
	l.waiting, l.waitingRows = append(vectors, l.waiting...), l.waitingRows+l.inArray
	l.isArray, l.array, l.inArray = false, nil, 0
}

// fillHashed makes room for all the rows to come only while a large table's keys hardly repeat.
func (l *Lookup[K]) fillHashed() {
	for _, rows := range l.waiting {
		had := l.hashed.Len()
		ids := l.hashed.Insert(PackPairs(l.packer, rows))
		numbers := l.hashed.Values()
		for i, id := range ids {
			numbers[max(id, -id)] = rows[i].Value
		}
		l.waitingRows -= len(rows)
		if had > 64<<10 && l.hashed.Len()-had > len(rows)*9/10 {
			l.hashed.Reserve(l.waitingRows)
		}
	}
}

// Find sets the number of each key, or 0 for one that is missing. It may run concurrently, with a packer for each caller.
func (l *Lookup[K]) Find(numbers []int32, keys []K, p *Packer[K]) {
	if l.isArray {
		findInArray(numbers, unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(keys))), len(keys)), l.array, l.first)
		return
	}
	byID := l.hashed.Values()
	for i, id := range l.hashed.Find(p.Pack(keys)) {
		numbers[i] = byID[id]
	}
}

func findInArray(numbers []int32, keys []int64, array []int32, first int64) {
	numbers = numbers[:len(keys)]
	for i, key := range keys {
		numbers[i] = 0
		if at := uint64(key - first); at < uint64(len(array)) {
			numbers[i] = array[at]
		}
	}
}
