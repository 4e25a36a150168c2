// Package scratch gives private, temporary space on disk.
package scratch

import (
	"cmp"
	"errors"
	"os"

	"github.com/rivet-export/rivet/sdk/fail"
)

// File is an append-only file in Dir, or in the system's temporary directory. The first Append
// makes it. It has no name where the system allows that, so a killed process leaves nothing.
type File struct {
	Dir string

	file   *os.File
	size   int64
	linked bool
}

// Size is the bytes appended so far.
func (s *File) Size() int64 { return s.size }

// Rewind empties the file, and keeps its space for what comes next.
func (s *File) Rewind() { s.size = 0 }

// Append adds data at the end.
func (s *File) Append(data []byte) error {
	if s.file == nil {
		if err := os.MkdirAll(cmp.Or(s.Dir, os.TempDir()), 0o700); err != nil {
			return s.explain(err)
		}
		file, err := os.CreateTemp(s.Dir, "scratch-*")
		if err != nil {
			return s.explain(err)
		}
		s.file, s.linked = file, os.Remove(file.Name()) != nil
	}
	if _, err := s.file.WriteAt(data, s.size); err != nil {
		return s.explain(err)
	}
	s.size += int64(len(data))
	return nil
}

// Read fills data from offset.
func (s *File) Read(data []byte, offset int64) error {
	if _, err := s.file.ReadAt(data, offset); err != nil {
		return s.explain(err)
	}
	return nil
}

// Close frees the space.
func (s *File) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.linked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	s.file = nil
	return err
}

func (s *File) explain(err error) error {
	return fail.Permanent.Errorf("cannot use scratch space in %s: %w", s.Dir, err).
		WithRemedy("make sure that the directory is writable and has free space")
}
