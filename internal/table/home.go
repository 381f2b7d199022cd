package table

// findAtHome sets the ID of each key that lies in its first or second slot, and returns the indexes
// of the other keys.
//
// No pass branches on what it loads, so its cache misses overlap. Each is a function of its own, and
// is not inlined, since the compiler otherwise keeps the loops' variables in memory.
func (x *index) findAtHome(ks *Keys) []int32 {
	if len(ks.packed) == 1 { // it has nothing to overlap with
		return append(ks.missed[:0], 0)
	}
	hashAll(ks.words, ks.packed)
	loadSlots(ks.ids, ks.words, x.slots)
	chooseSlots(ks.ids, ks.words, x.slots)
	loadKeys(ks.words, ks.ids, x.keys)
	missed := ks.missed[:compareKeys(ks, x.keys)]
	if len(x.arena) == 0 {
		return missed
	}
	return x.confirmLong(ks, missed)
}

//go:noinline
func hashAll(hashes []uint64, packed []key) {
	hashes, seed := hashes[:len(packed)], seed
	for i, k := range packed {
		hashes[i] = k.hash(seed)
	}
}

//go:noinline
func loadSlots(firsts []ID, hashes []uint64, slots []uint32) {
	firsts, mask := firsts[:len(hashes)], uint32(len(slots)-1)
	for i, hash := range hashes {
		firsts[i] = ID(slots[uint32(hash)&mask])
	}
}

// chooseSlots turns each first slot into the ID in it or in the next, whichever has the key's tag.
//
//go:noinline
func chooseSlots(ids []ID, hashes []uint64, slots []uint32) {
	ids, mask := ids[:len(hashes)], uint32(len(slots)-1)
	for i, hash := range hashes {
		tag := uint32(hash>>32) &^ mask
		id := min(uint32(ids[i])^tag, slots[uint32(hash+1)&mask]^tag)
		if id > mask {
			id = uint32(Missing)
		}
		ids[i] = ID(id)
	}
}

//go:noinline
func loadKeys(highs []uint64, ids []ID, keys []key) {
	highs = highs[:len(ids)]
	for i, id := range ids {
		highs[i] = keys[id].hi
	}
}

// compareKeys fills ks.missed, and returns how many it holds.
//
//go:noinline
func compareKeys(ks *Keys, keys []key) (n int) {
	packed, missed := ks.packed, ks.missed
	for i, id := range ks.ids[:len(packed)] {
		have, miss := &keys[id], 0
		if (have.lo^packed[i].lo)|(have.hi^packed[i].hi) != 0 {
			miss = 1
		}
		missed[n] = int32(i)
		n += miss
	}
	return n
}

// confirmLong takes from missed the long keys whose bytes are those of the entry that was found for them.
func (x *index) confirmLong(ks *Keys, missed []int32) []int32 {
	for _, i := range missed { // brings both ends into cache
		if have := ks.words[i]; have >= longTag {
			at := int(have &^ longTag)
			ks.words[i] = uint64(x.arena[at-4] + x.arena[min(at+len(ks.long[i]), len(x.arena))-1])
		}
	}
	rest := missed[:0]
	for _, i := range missed {
		if !x.holdsLong(ks.ids[i], ks.packed[i], &ks.long[i]) {
			rest = append(rest, i)
		}
	}
	return rest
}

func (x *index) holdsLong(id ID, k key, long *string) bool {
	have := x.keys[id]
	return have.lo == k.lo && have.isLong() && k.isLong() && longBytes(have, x.arena) == *long
}
