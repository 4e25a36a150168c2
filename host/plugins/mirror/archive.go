package mirror

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/rivet-export/rivet/host/plugins/release"
)

type limits struct {
	packed, unpacked int64
	entries          int
}

var defaultLimits = limits{packed: 256 << 20, unpacked: 512 << 20, entries: 1000}

// unpack reads a whole archive, and copies the file called binary to w. No other entry is
// extracted, but one that would be unsafe to extract refuses the archive.
func unpack(r io.Reader, binary string, w io.Writer, limit limits) (hash release.SHA256, err error) {
	tooLarge := fmt.Errorf("it unpacks to more than %d MB", limit.unpacked>>20)
	unzipped, err := gzip.NewReader(&cappedReader{r, limit.packed, fmt.Errorf("it is larger than %d MB", limit.packed>>20)})
	if err != nil {
		return "", fmt.Errorf("it is not a gzip file: %w", err)
	}
	content := &cappedReader{unzipped, limit.unpacked, tooLarge}
	entries, seen, room := tar.NewReader(content), map[string]bool{}, limit.unpacked
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", err
		}
		name, err := checkEntry(entry)
		switch {
		case err != nil:
			return "", err
		case seen[strings.ToLower(name)]:
			return "", fmt.Errorf("it holds %.100q twice", name)
		case len(seen) == limit.entries:
			return "", fmt.Errorf("it has more than %d entries", limit.entries)
		// The declared size refuses a bomb early, and counts the holes of a sparse file.
		case entry.Size > room:
			return "", tooLarge
		}
		seen[strings.ToLower(name)], room = true, room-max(entry.Size, 0)
		if name == binary && entry.Typeflag == tar.TypeReg {
			if hash, err = release.Copy(w, entries); err != nil {
				return "", err
			}
		}
	}
	if hash == "" {
		return "", fmt.Errorf("it has no file %s at its top level", binary)
	}
	// gzip checks its CRC at the end.
	_, err = io.Copy(io.Discard, content)
	return hash, err
}

func checkEntry(entry *tar.Header) (name string, err error) {
	const longestName = 1024
	name = strings.TrimPrefix(strings.TrimSuffix(entry.Name, "/"), "./")
	switch {
	case len(name) > longestName:
		return "", fmt.Errorf("an entry's name is longer than %d bytes", longestName)
	case !fs.ValidPath(name) || strings.ContainsAny(name, `\:`):
		return "", fmt.Errorf("the path %.100q could lead out of the archive", entry.Name)
	case entry.Typeflag == tar.TypeSymlink || entry.Typeflag == tar.TypeLink:
		return "", fmt.Errorf("%.100q is a link", name)
	case entry.Typeflag != tar.TypeReg && entry.Typeflag != tar.TypeDir:
		return "", fmt.Errorf("%.100q is not a regular file", name)
	}
	return name, nil
}

// cappedReader fails with tooLarge, where [io.LimitReader] would end quietly.
type cappedReader struct {
	r        io.Reader
	room     int64
	tooLarge error
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.room -= int64(n); c.room < 0 {
		return 0, c.tooLarge
	}
	return n, err
}

// pack gives the same archive for the same binary, whenever it was built.
func pack(w io.Writer, name string, binary io.Reader, size int64) error {
	zipped := gzip.NewWriter(w)
	entries := tar.NewWriter(zipped)
	if err := entries.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o755, ModTime: time.Unix(0, 0)}); err != nil {
		return err
	}
	_, err := io.Copy(entries, binary)
	return errors.Join(err, entries.Close(), zipped.Close())
}
