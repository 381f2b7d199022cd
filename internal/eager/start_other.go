//go:build !linux

package eager

import "os"

func startWriting(*os.File, int64, int64) {}
