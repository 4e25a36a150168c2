package store

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/rivet-export/rivet/host/plugins/release"
)

// PendingHash waits for the hash of a file.
type PendingHash func() (release.SHA256, error)

type hashedFile struct {
	info fs.FileInfo
	hash PendingHash
}

var (
	hashedMu sync.Mutex
	hashed   = map[string]hashedFile{}
)

// Hash starts hashing a file in the background. A process reads a file again only if it has changed.
func Hash(path string) PendingHash {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return failed(err)
	}
	hashedMu.Lock()
	defer hashedMu.Unlock()
	if old, ok := hashed[path]; ok && os.SameFile(old.info, info) && old.info.Size() == info.Size() && old.info.ModTime().Equal(info.ModTime()) {
		return old.hash
	}
	file, err := os.Open(path)
	if err != nil {
		return failed(err)
	}
	hash := sync.OnceValues(func() (release.SHA256, error) {
		defer file.Close()
		return release.Copy(io.Discard, file)
	})
	hashed[path] = hashedFile{info, hash}
	go func() { _, _ = hash() }() // whoever waits gets the result
	return hash
}

func failed(err error) PendingHash {
	return func() (release.SHA256, error) { return "", err }
}
