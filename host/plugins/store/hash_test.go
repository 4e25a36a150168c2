package store

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestHashReadsAFileAgainOnlyIfItChanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "binary")
	hashAfter := func(content string, modified int64) string {
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Unix(modified, 0)); err != nil {
			t.Fatal(err)
		}
		hash, err := Hash(path)()
		if err != nil {
			t.Fatal(err)
		}
		return string(hash)
	}
	const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	if hashAfter("abc", 1) != abc {
		t.Error("wrong hash")
	}
	if hashAfter("xyz", 1) != abc {
		t.Error("a file with the same size and time was read again")
	}
	if hashAfter("xyz", 2) == abc {
		t.Error("a changed file kept its hash")
	}
}
