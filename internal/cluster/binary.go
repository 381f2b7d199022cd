package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/weirstream/weir/internal/rpc"
)

const uploadChunk = 4 << 20

// A Binary is a job's executable for one platform.
type Binary struct {
	Platform string // GOOS/GOARCH
	Hash     string // SHA-256, in hex
	Path     string // on the machine that holds this value
}

// BuildID names a build: by its short id, and then by the start of its hash.
func (b Binary) BuildID() string { return fmt.Sprintf("%s%.8s", shortID(b.Path), b.Hash) }

// ShortBuildID returns the part of this process's build id that checkpoints record.
var ShortBuildID = sync.OnceValue(func() string {
	path, _ := os.Executable()
	return shortID(path)
})

// shortID tells builds apart without the cost of hashing the binary: the linker puts a hash of the
// rest near its start. It is empty if the binary cannot be read.
func shortID(path string) string {
	binary, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer binary.Close()
	hash := sha256.New()
	_, _ = io.CopyN(hash, binary, 64<<10)
	return hex.EncodeToString(hash.Sum(nil)[:6])
}

// HashFile returns the hash by which a binary is known.
func HashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// ship uploads a binary to a daemon, unless it is there already.
func ship(ctx context.Context, daemon rpc.Conn, hash string, content io.ReaderAt) error {
	if has, err := HasBinary.Do(ctx, daemon, hash); has || err != nil {
		return err
	}
	buffer := make([]byte, uploadChunk)
	for chunk := (Chunk{Hash: hash, Upload: rand.Text()}); !chunk.Last; chunk.Offset += uploadChunk {
		n, err := content.ReadAt(buffer, chunk.Offset)
		chunk.Data, chunk.Last = buffer[:n], errors.Is(err, io.EOF)
		if err != nil && !chunk.Last {
			return err
		}
		if _, err := Upload.Do(ctx, daemon, chunk); err != nil {
			return err
		}
	}
	return nil
}
