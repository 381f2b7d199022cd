package inbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/weirstream/weir/internal/journal"
	"github.com/weirstream/weir/internal/store"
)

// KeyWindow is how many of the latest keys an inbox remembers, across restarts and trimming.
const KeyWindow = 100_000

// A digest stands for a key of any length. Senders choose keys, so the hash is cryptographic.
type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:])
}

// keys is the window of recent keys.
type keys struct {
	order   []digest          // oldest first
	blockOf map[digest]uint64 // 0 for a key that was loaded from a file, whose block is durable
	unsaved bool              // some key is in no file of keys
}

func (k *keys) add(d digest, seq uint64) {
	if len(k.order) == KeyWindow {
		delete(k.blockOf, k.order[0])
		k.order = k.order[1:]
	}
	k.order, k.blockOf[d], k.unsaved = append(k.order, d), seq, true
}

// The log is the keys' only record until it is trimmed. Before that the window is saved in a file,
// named for the number of blocks that it covers, that holds the digests and then a digest of them.

func keysFolder(dir string) string { return path.Join(dir, "keys-v1") }

func (k *keys) marshal() []byte {
	data := make([]byte, 0, (len(k.order)+1)*len(digest{}))
	for _, d := range k.order {
		data = append(data, d[:]...)
	}
	sum := digestOf(data)
	return append(data, sum[:]...)
}

// saveKeys stores the window as it was after the given number of blocks, which must be durable.
func saveKeys(ctx context.Context, s store.Store, dir string, blocks uint64, data []byte) error {
	name := path.Join(keysFolder(dir), fmt.Sprintf("%020d", blocks))
	if err := store.Put(ctx, s, name, data); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	files, err := s.List(ctx, keysFolder(dir))
	saved := slices.ContainsFunc(files, func(f store.File) bool { return f.Name == name }) // a rival's write may still fail
	for _, f := range files {
		if err == nil && saved && f.Name < name {
			err = s.Delete(ctx, f.Name)
		}
	}
	return err
}

// loadKeys returns the newest saved window, and the number of blocks that it covers.
func loadKeys(ctx context.Context, s store.Store, dir string) (k keys, blocks uint64, err error) {
	k.blockOf = map[digest]uint64{}
	files, err := s.List(ctx, keysFolder(dir))
	if err != nil || len(files) == 0 {
		return k, 0, err
	}
	name := files[len(files)-1].Name
	data, err := store.Get(ctx, s, name)
	if err != nil {
		return k, 0, err
	}
	digests := data[:max(len(data)-len(digest{}), 0)]
	sum := digestOf(digests)
	blocks, err = strconv.ParseUint(path.Base(name), 10, 64)
	if err != nil || !bytes.Equal(sum[:], data[len(digests):]) {
		return k, 0, fmt.Errorf("%w: %s is not an intact file of keys", journal.ErrCorrupt, name)
	}
	for d := range slices.Chunk(digests, len(digest{})) {
		k.add(digest(d), 0)
	}
	k.unsaved = false
	return k, blocks, nil
}
