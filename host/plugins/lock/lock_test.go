package lock

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/host/plugins/release"
	"github.com/rivet-export/rivet/sdk/fail"
)

var (
	digits = strings.Repeat("ab", 32)
	entry  = "x 1.0.0 linux_amd64 sha256:" + digits + "\n"
)

func TestRoundTrip(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		f, err := Read(dir)
		if err != nil {
			t.Fatal(err)
		}
		f.Hashes = rapid.MapOf(rapid.Custom(func(t *rapid.T) release.ID {
			return release.ID{
				Name:     rapid.StringMatching(`[ab][a_-]{0,2}|rivet-lock`).Draw(t, "name"),
				Version:  rapid.StringMatching(`[12]\.1?0\.0(-rc\.1)?`).Draw(t, "version"),
				Platform: rapid.SampledFrom(release.Platforms).Draw(t, "platform"),
			}
		}), rapid.Map(rapid.StringMatching(`[0-9a-f]{64}`), func(s string) release.SHA256 { return release.SHA256(s) })).Draw(t, "hashes")
		text := string(f.text())
		if !slices.IsSorted(slices.Collect(strings.Lines(text))[2:]) {
			t.Fatalf("not sorted:\n%s", text)
		}
		if rapid.Bool().Draw(t, "saved on Windows") {
			text = "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
		}
		if err := os.WriteFile(f.Path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if again, err := Read(dir); err != nil || !maps.Equal(again.Hashes, f.Hashes) {
			t.Fatalf("read %v, %v from\n%s", again, err, text)
		}
	})
}

func TestRefusals(t *testing.T) {
	start := header + "\n"
	for text, want := range map[string]string{
		entry:                           `L:1: it does not start with "rivet-lock 1"`,
		"rivet-lock 2\n":                "upgrade Rivet",
		start + "<<<<<<< HEAD\n":        "L:2: it has a merge conflict",
		start + "x 1.0.0 linux_amd64\n": "L:2: the line is not",
		start + "../" + entry:           "L:2: the line is not",
		start + entry[:40]:              "L:2: the hash is not",
		start + strings.Replace(entry, "sha256:", "", 1):      "L:2: the hash is not",
		start + entry + strings.Replace(entry, "ab", "cd", 1): "L:3: x 1.0.0 for linux_amd64 has two hashes",
	} {
		if _, err := parse("L", text); fail.CodeOf(err) != codeInvalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(header + "\n" + entry + entry)
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := parse("L", text); err == nil {
			if again, err := parse("L", string(first.text())); err != nil || !maps.Equal(first.Hashes, again.Hashes) {
				t.Fatalf("%v became %v, %v", first, again, err)
			}
		}
	})
}
