package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/sdk/fail"
)

func (db *DB) lockDir() string { return db.path + ".locks" }

// The operating system frees a file lock when its holder dies.
func (db *DB) lockFile(name string) *flock.Flock {
	return flock.New(filepath.Join(db.lockDir(), fmt.Sprintf("%016x", xxh3.HashString(name))), flock.SetPermissions(0o666))
}

// LockExport waits, for at most wait, until no other process is running export.
func (db *DB) LockExport(ctx context.Context, export string, wait time.Duration) (unlock func(), err error) {
	lock := db.lockFile(export)
	locked, err := lock.TryLock()
	if err == nil && !locked && wait > 0 {
		slog.Warn(fmt.Sprintf("another run of this export is live; waiting up to %s for it", wait), "export", export)
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		locked, err = lock.TryLockContext(waiting, 25*time.Millisecond)
	}
	switch {
	case locked:
		return func() { _ = lock.Close() }, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && !errors.Is(err, context.DeadlineExceeded):
		return nil, db.explain(err)
	}
	return nil, fail.Transient.Errorf("another run of this export is still live after %s", wait).
		WithCode("RIVET_STATE_LOCK_TIMEOUT").WithRemedy("try again when it ends, or raise --lock-wait")
}

// Publishing runs publish while no other export that shares this state publishes a manifest.
func (db *DB) Publishing(publish func() error) error {
	lock := db.lockFile("/publish") // no export's name has a slash
	if err := lock.Lock(); err != nil {
		return db.explain(err)
	}
	defer lock.Close()
	return publish()
}
