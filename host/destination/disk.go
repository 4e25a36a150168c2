package destination

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/rivet-export/rivet/sdk/fail"
)

// making keeps a writer from relying on a directory that another has made but not yet synced.
var making sync.Mutex

// makeDirs is a durable [os.MkdirAll].
func makeDirs(dir string) error {
	making.Lock()
	defer making.Unlock()
	var parents []string
	for missing := dir; missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		if _, err := os.Stat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(missing))
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, parent := range parents {
		if err := syncDir(parent); err != nil {
			return err
		}
	}
	return nil
}

// removeFile looks first, because a read-only disk refuses to remove even what it does not have.
func removeFile(file string) error {
	_, err := os.Lstat(file)
	if err == nil {
		err = os.Remove(file)
	}
	if isAbsent(err) {
		return nil
	}
	return err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// explain turns an error of the file system into one for people, and keeps nil.
func explain(action, place string, err error) error {
	if err == nil {
		return nil
	}
	// The system's own message would name the hidden file.
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	failure := fail.Permanent.Errorf("cannot %s %s: %w", action, place, err)
	switch {
	case isFull(err):
		failure.Remedy = "free some space there, or set destination.path to a larger disk"
	case errors.Is(err, syscall.EFBIG):
		failure.Remedy = "set max_file_size to write smaller files"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		failure.Remedy = "give this user access to it, or set destination.path to a directory that it can write"
	case errors.Is(err, syscall.ENOTDIR):
		failure.Remedy = "a file is in the way: move it, or set destination.path to a directory"
	case errors.Is(err, syscall.ENAMETOOLONG):
		failure.Remedy = "shorten the export's name or destination.path"
	case errors.Is(err, fs.ErrExist):
		failure.Remedy = "move what has that name, or set destination.path to another directory"
	}
	return failure
}
