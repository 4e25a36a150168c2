//go:build !linux

package destination

import "os"

func startWriteback(*os.File, int64, int64) {}
