package mirror

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const binary = "rivet-plugin-x"

var small = limits{packed: 1 << 20, unpacked: 2 << 20, entries: 4}

func tarOf(t testing.TB, entries ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		if err := w.WriteHeader(&entry); err != nil {
			t.Fatal(err)
		}
		if entry.Size > small.unpacked {
			return out.Bytes()
		}
		if _, err := w.Write(make([]byte, entry.Size)); err != nil {
			t.Fatal(err)
		}
	}
	w.Close()
	return out.Bytes()
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func TestUnpackRefuses(t *testing.T) {
	good := tar.Header{Name: binary, Size: 3}
	with := func(entries ...tar.Header) []byte { return zipped(tarOf(t, append([]tar.Header{good}, entries...)...)) }
	noise := make([]byte, small.packed+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	badCRC := with()
	badCRC[len(badCRC)-5]++
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"parent":        {with(tar.Header{Name: "../x"}), "lead out"},
		"inner parent":  {with(tar.Header{Name: "a/../../x"}), "lead out"},
		"absolute":      {with(tar.Header{Name: "/x"}), "lead out"},
		"backslash":     {with(tar.Header{Name: `..\x`}), "lead out"},
		"drive":         {with(tar.Header{Name: "C:x"}), "lead out"},
		"long name":     {with(tar.Header{Name: strings.Repeat("n", 2000)}), "longer than"},
		"symlink":       {with(tar.Header{Name: "l", Typeflag: tar.TypeSymlink, Linkname: binary}), "is a link"},
		"hard link":     {with(tar.Header{Name: "l", Typeflag: tar.TypeLink, Linkname: binary}), "is a link"},
		"device":        {with(tar.Header{Name: "d", Typeflag: tar.TypeChar}), "not a regular file"},
		"pipe":          {with(tar.Header{Name: "p", Typeflag: tar.TypeFifo}), "not a regular file"},
		"twice":         {with(tar.Header{Name: "./" + binary}), "twice"},
		"twice by case": {with(tar.Header{Name: strings.ToUpper(binary)}), "twice"},
		"many":          {with(tar.Header{Name: "a"}, tar.Header{Name: "b"}, tar.Header{Name: "c"}, tar.Header{Name: "d"}), "more than 4 entries"},
		"declared size": {with(tar.Header{Name: "big", Size: 1 << 40}), "unpacks to more"},
		"summed size":   {with(tar.Header{Name: "a", Size: 1 << 20}, tar.Header{Name: "b", Size: 1 << 20}), "unpacks to more"},
		"padding":       {zipped(append(tarOf(t, good), make([]byte, 3<<20)...)), "unpacks to more"},
		"packed size":   {zipped(append(tarOf(t, good), noise...)), "larger than 1 MB"},
		"no binary":     {zipped(tarOf(t, tar.Header{Name: "dir/" + binary})), "has no file"},
		"directory":     {zipped(tarOf(t, tar.Header{Name: binary + "/", Typeflag: tar.TypeDir})), "has no file"},
		"not gzip":      {[]byte("<html>Please log in</html>"), "not a gzip file"},
		"cut":           {with()[:40], "unexpected EOF"},
		"damaged":       {badCRC, "invalid checksum"},
	} {
		if _, err := unpack(bytes.NewReader(c.archive), binary, io.Discard, small); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestUnpackTakesATarOfADirectory(t *testing.T) {
	archive := zipped(tarOf(t, tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./LICENSE", Size: 9}, tar.Header{Name: "./" + binary, Size: 3}))
	var out bytes.Buffer
	if _, err := unpack(bytes.NewReader(archive), binary, &out, small); err != nil || out.Len() != 3 {
		t.Fatalf("got %d bytes, %v", out.Len(), err)
	}
}

func TestPackRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 0, 2000).Draw(t, "binary")
		var archive, out bytes.Buffer
		if err := pack(&archive, binary, bytes.NewReader(data), int64(len(data))); err != nil {
			t.Fatal(err)
		}
		hash, err := unpack(&archive, binary, &out, small)
		if err != nil || !bytes.Equal(out.Bytes(), data) || string(hash) != fmt.Sprintf("%x", sha256.Sum256(data)) {
			t.Fatalf("got %x, %s, %v", out.Bytes(), hash, err)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarOf(f, tar.Header{Name: binary, Size: 3}, tar.Header{Name: "é/" + strings.Repeat("n", 200)}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var out bytes.Buffer
		hash, err := unpack(bytes.NewReader(zipped(data)), binary, &out, small)
		if int64(out.Len()) > small.unpacked || err == nil && string(hash) != fmt.Sprintf("%x", sha256.Sum256(out.Bytes())) {
			t.Fatalf("wrote %d bytes with the hash %s", out.Len(), hash)
		}
	})
}
