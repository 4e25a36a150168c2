package destination

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
)

// writebackStep is how many bytes gather before the disk is asked to start on them.
const writebackStep = 8 << 20

type localDraft struct {
	final, temp string
	// file is nil once the draft is sealed or aborted.
	file             *os.File
	written, started int64
	// err is the first failure. It stays, because a second fsync can succeed over lost bytes.
	err error
	// gone says that temp is no longer this draft's.
	gone bool
}

func newDraft(final, suffix string) (*localDraft, error) {
	temp := hidden(final, suffix)
	if err := removeFile(temp); err != nil {
		return nil, explain("write", final, err)
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, explain("write", final, err)
	}
	return &localDraft{final: final, temp: temp, file: file}, nil
}

func (d *localDraft) note(err error) error {
	if d.err == nil {
		d.err = explain("write", d.final, err)
	}
	return d.err
}

func (d *localDraft) Write(p []byte) (int, error) {
	if d.file == nil {
		return 0, explain("write", d.final, fs.ErrClosed)
	}
	n, err := d.file.Write(p)
	d.written += int64(n)
	// Whole steps only: writing to a page that is on its way to the disk can stall.
	if ready := d.written - d.written%writebackStep; ready > d.started {
		startWriteback(d.file, d.started, ready-d.started)
		d.started = ready
	}
	return n, d.note(err)
}

func (d *localDraft) Seal(context.Context) error {
	if d.file == nil {
		return d.err
	}
	file := d.file
	d.file = nil
	_ = d.note(file.Sync())
	return d.note(file.Close())
}

func (d *localDraft) Publish(ctx context.Context) error {
	if err := d.Seal(ctx); err != nil {
		return err
	}
	// Looking first works on file systems with no hard links, and only the
	// holder of this name's one draft can race with it.
	if !d.gone {
		if _, err := os.Lstat(d.final); err == nil {
			return explain("publish", d.final, fs.ErrExist)
		}
	}
	return d.rename()
}

func (d *localDraft) rename() error {
	if !d.gone {
		if err := os.Rename(d.temp, d.final); err != nil {
			return explain("publish", d.final, err)
		}
		d.gone = true
	}
	return d.note(syncDir(filepath.Dir(d.final)))
}

func (d *localDraft) Abort() {
	if d.gone {
		return
	}
	if d.file != nil {
		d.file.Close()
	}
	os.Remove(d.temp)
	d.file, d.gone = nil, true
	_ = d.note(fs.ErrClosed)
}
