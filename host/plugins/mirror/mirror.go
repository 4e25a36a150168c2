// Package mirror reads and writes plugin releases. A mirror is one folder, on disk or behind HTTPS,
// that holds rivet-plugin-NAME_VERSION_OS_ARCH.tar.gz files, each with its checksum in FILE.sha256.
package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rivet-export/rivet/host/plugins/release"
	"github.com/rivet-export/rivet/sdk/fail"
)

// CodeNotFound is the code of a release that the mirror does not have.
const CodeNotFound = "RIVET_PLUGIN_NOT_IN_MIRROR"

const (
	checksumSuffix   = ".sha256"
	maxChecksumBytes = 4 << 10
	fetchTimeout     = 10 * time.Minute
)

// Mirror is a place to fetch releases from.
type Mirror struct {
	// name is for messages, and has no credentials.
	name string
	// open fails with fs.ErrNotExist for a missing file.
	open func(ctx context.Context, file string) (io.ReadCloser, error)
}

// mistypedURL is a text with credentials whose scheme is missing or damaged. C:\a@b is a folder.
var mistypedURL = regexp.MustCompile(`^([^/\\]{2,}:|[^/\\]:[^/\\]).*@`)

// Open takes a URL, or a folder that is absolute or relative to dir. It reads nothing yet.
func Open(location, dir string) (*Mirror, error) {
	if strings.Contains(location, "://") || mistypedURL.MatchString(location) {
		return openURL(location)
	}
	if !filepath.IsAbs(location) {
		location = filepath.Join(dir, location)
	}
	return &Mirror{name: location, open: func(_ context.Context, file string) (io.ReadCloser, error) {
		path := filepath.Join(location, file)
		// Opening a pipe would wait for ever.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, fail.Permanent.Errorf("it is not a regular file").WithRemedy("put the release there")
		}
		return os.Open(path)
	}}, nil
}

func archiveName(id release.ID) string {
	return fmt.Sprintf("%s%s_%s_%s.tar.gz", release.BinaryPrefix, id.Name, id.Version, id.Platform)
}

// Fetch writes the binary of id to w, and returns its hash. After an error, discard what was written.
func (m *Mirror) Fetch(ctx context.Context, id release.ID, w io.Writer) (release.SHA256, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("it took more than %s", fetchTimeout))
	defer cancel()
	name := archiveName(id)
	published, err := m.checksum(ctx, name+checksumSuffix)
	if err != nil {
		return "", err
	}
	file, err := m.open(ctx, name)
	if err != nil {
		return "", m.unreadable(ctx, name, err)
	}
	defer file.Close()

	source, sink, sum := &watchedReader{ctx: ctx, r: file}, &watchedWriter{w: w}, sha256.New()
	hash, err := unpack(io.TeeReader(source, sum), id.Binary(), sink, defaultLimits)
	switch {
	case source.err != nil:
		return "", m.unreadable(ctx, name, source.err)
	case sink.err != nil:
		return "", sink.err
	case err != nil:
		return "", fail.Permanent.Errorf("refusing %s from %s: %w", name, m.name, err).WithCode("RIVET_PLUGIN_ARCHIVE_INVALID").
			WithRemedy("copy it to the mirror again, or have its publisher make it with `rivet plugin package`")
	case hex.EncodeToString(sum.Sum(nil)) != string(published):
		return "", fail.Refused.Errorf("%s from %s does not match its %s file", name, m.name, checksumSuffix).
			WithCode("RIVET_PLUGIN_HASH_MISMATCH").WithRemedy("copy both files to the mirror again")
	}
	return hash, nil
}

// checksum reads a file that starts with a hash, as sha256sum writes it.
func (m *Mirror) checksum(ctx context.Context, name string) (release.SHA256, error) {
	file, err := m.open(ctx, name)
	if err != nil {
		return "", m.unreadable(ctx, name, err)
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxChecksumBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", m.unreadable(ctx, name, err)
	}
	if words := strings.Fields(string(text)); len(words) > 0 {
		if hash, ok := release.ParseSHA256(words[0]); ok {
			return hash, nil
		}
	}
	return "", fail.Permanent.Errorf("%s from %s does not start with a SHA-256", name, m.name).
		WithRemedy("check that the mirror serves its files as they are, not a login page")
}

func (m *Mirror) unreadable(ctx context.Context, file string, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fail.Permanent.Errorf("the mirror %s has no %s", m.name, file).WithCode(CodeNotFound).
			WithRemedy("check the plugin's name, version and mirror")
	}
	err = fmt.Errorf("cannot read %s from %s: %w", file, m.name, err)
	if _, explained := errors.AsType[*fail.Error](err); explained {
		return err
	}
	class := fail.Transient
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		class = fail.Permanent
	}
	return class.Errorf("%w", err).WithRemedy("check the mirror, and try again")
}

// watchedReader and watchedWriter keep their errors, to tell them from those of a bad archive.
type watchedReader struct {
	ctx context.Context
	r   io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (n int, err error) {
	if err = w.ctx.Err(); err == nil {
		n, err = w.r.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

type watchedWriter struct {
	w   io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (n int, err error) {
	n, w.err = w.w.Write(p)
	return n, w.err
}
