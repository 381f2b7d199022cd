package table

import (
	"encoding/binary"
	"iter"
	"math/rand/v2"
	"slices"
)

// seed varies the slots between processes. No order that can be seen outside depends on it.
var seed = rand.Uint64()

// An index gives each key an ID.
type index struct {
	// slots is open-addressed and at most half full. A slot has an ID in the bits that address the
	// slots, and more of the key's hash above them.
	slots []uint32
	keys  []key // by ID; keys[Missing] is vacant
	free  []ID
	// arena holds long keys, each after its length. Unpacked keys point into it, so its bytes are
	// never overwritten.
	arena   []byte
	garbage int  // bytes in arena of deleted keys
	lends   bool // short unpacked keys point into keys
}

func (x *index) all() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for id := 1; id < len(x.keys); id++ {
			if x.keys[id].hi != vacantTag && !yield(ID(id)) {
				return
			}
		}
	}
}

// VectorIDs is the most entries in a vector of them.
const VectorIDs = 512

func (x *index) vectors() iter.Seq[[]ID] {
	return func(yield func([]ID) bool) {
		ids := make([]ID, 0, min(len(x.keys), VectorIDs))
		for id := range x.all() {
			if ids = append(ids, id); len(ids) == VectorIDs {
				if !yield(ids) {
					return
				}
				ids = ids[:0]
			}
		}
		if len(ids) > 0 {
			yield(ids)
		}
	}
}

func (x *index) find(ks *Keys) []ID {
	if x.slots == nil {
		clear(ks.ids)
		return ks.ids
	}
	for _, i := range x.findAtHome(ks) {
		ks.ids[i], _, _ = x.probe(ks.packed[i], &ks.long[i])
	}
	return ks.ids
}

func (x *index) findWord(word uint64) (id ID) {
	if x.slots != nil {
		id, _, _ = x.probe(key{word, wordTag}, nil)
	}
	return id
}

func (x *index) insert(ks *Keys) []ID {
	if x.slots == nil {
		x.reserve(min(len(ks.packed), 16))
	}
	for _, i := range x.findAtHome(ks) {
		if 2*len(x.keys) > len(x.slots) || len(x.keys) == cap(x.keys) && len(x.free) == 0 {
			x.reserve(1)
		}
		id, slot, tag := x.probe(ks.packed[i], &ks.long[i])
		if id == Missing {
			id = x.add(ks.packed[i], &ks.long[i])
			x.slots[slot] = tag | uint32(id)
			id = -id
		}
		ks.ids[i] = id
	}
	return ks.ids
}

// probe returns the key's ID and slot, or Missing and the slot and tag that it would take.
func (x *index) probe(k key, long *string) (id ID, slot, tag uint32) {
	hash, mask := k.hash(seed), uint32(len(x.slots)-1)
	tag = uint32(hash>>32) &^ mask
	for slot = uint32(hash) & mask; x.slots[slot] != 0; slot = (slot + 1) & mask {
		if x.slots[slot]&^mask != tag {
			continue
		}
		if id := ID(x.slots[slot] & mask); x.keys[id] == k || x.holdsLong(id, k, long) {
			return id, slot, tag
		}
	}
	return Missing, slot, tag
}

func (x *index) add(k key, long *string) ID {
	if k.isLong() {
		k = x.storeLong(k, *long)
	}
	if last := len(x.free) - 1; last >= 0 {
		id := x.free[last]
		x.keys[id], x.free = k, x.free[:last]
		return id
	}
	x.keys = append(x.keys, k)
	return ID(len(x.keys) - 1)
}

// storeLong records the offset of the key's bytes, past their length. That is never 0, so a stored
// long key never equals one that is being looked up.
func (x *index) storeLong(k key, bytes string) key {
	if want := len(x.arena) + 4 + len(bytes); want > cap(x.arena) {
		x.arena = append(makeLarge[byte](0, want+want/2), x.arena...)
	}
	x.arena = binary.LittleEndian.AppendUint32(x.arena, uint32(len(bytes)))
	k.hi = longTag | uint64(len(x.arena))
	x.arena = append(x.arena, bytes...)
	return k
}

func longBytes(k key, arena []byte) string {
	at := k.hi &^ longTag
	return view(arena[at:][:binary.LittleEndian.Uint32(arena[at-4:])])
}

func (x *index) reserve(n int) {
	want := max(len(x.keys), 1) + n
	if want > cap(x.keys) {
		grown := makeLarge[key](max(len(x.keys), 1), max(want, 2*len(x.keys)))
		copy(grown, x.keys)
		grown[Missing].hi, x.keys = vacantTag, grown
	}
	size := max(len(x.slots), 8)
	for size < 2*want {
		size *= 2
	}
	if size == len(x.slots) {
		return
	}
	x.slots = makeLarge[uint32](size, size)
	x.rehash()
}

// rehash fills the slots anew from the keys.
func (x *index) rehash() {
	slots, mask := x.slots, uint32(len(x.slots)-1)
	clear(slots) // even if they are new: a fresh page that is read before it is written faults twice
	for id, k := range x.keys {
		if k.hi == vacantTag {
			continue
		}
		hash := k.hash(seed)
		slot := uint32(hash) & mask
		for slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		slots[slot] = uint32(hash>>32)&^mask | uint32(id)
	}
}

func (x *index) delete(id ID) {
	k, mask := x.keys[id], uint32(len(x.slots)-1)
	hole := uint32(k.hash(seed)) & mask
	for ID(x.slots[hole]&mask) != id {
		hole = (hole + 1) & mask
	}
	// Move later slots of the run back, so that no probe stops at the hole too early.
	for slot := (hole + 1) & mask; x.slots[slot] != 0; slot = (slot + 1) & mask {
		home := uint32(x.keys[x.slots[slot]&mask].hash(seed)) & mask
		if (slot-home)&mask >= (slot-hole)&mask {
			x.slots[hole], hole = x.slots[slot], slot
		}
	}
	x.slots[hole] = 0
	x.vacate(id)
}

// deleteAll fills the slots anew if that is quicker than closing so many holes in them.
func (x *index) deleteAll(ids []ID) {
	if len(ids) < len(x.slots)/16 {
		for _, id := range ids {
			x.delete(id)
		}
		return
	}
	x.free = slices.Grow(x.free, len(ids))
	for _, id := range slices.Backward(ids) { // so that they are taken again in their order
		x.vacate(id)
	}
	x.rehash()
}

// own lets keys be overwritten, by leaving their memory to the unpacked keys that point into it.
func (x *index) own() {
	if x.lends {
		x.keys, x.lends = append(makeLarge[key](0, cap(x.keys)), x.keys...), false
	}
}

func (x *index) vacate(id ID) {
	x.own()
	k := x.keys[id]
	x.keys[id], x.free = key{hi: vacantTag}, append(x.free, id)
	if k.isLong() {
		x.garbage += 4 + len(longBytes(k, x.arena))
		if x.garbage > len(x.arena)/2+len(x.keys) {
			x.compactArena()
		}
	}
}

func (x *index) compactArena() {
	old := x.arena
	x.arena, x.garbage = make([]byte, 0, len(old)-x.garbage), 0
	for id, k := range x.keys {
		if k.isLong() {
			x.keys[id] = x.storeLong(k, longBytes(k, old))
		}
	}
}
