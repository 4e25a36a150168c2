package verify_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rivet-export/rivet/host/destination"
	"github.com/rivet-export/rivet/host/format"
	"github.com/rivet-export/rivet/host/manifest"
	"github.com/rivet-export/rivet/host/verify"
	"github.com/rivet-export/rivet/sdk/fail"
)

// prefix starts as run r1, which succeeded with a.csv and b.csv.
type prefix struct {
	*testing.T
	dir   string
	store destination.Store
	m     *manifest.Manifest
}

func newPrefix(t *testing.T) prefix {
	dir := t.TempDir()
	p := prefix{T: t, dir: dir, store: destination.Local(dir)}
	p.m = p.run("r1", manifest.Success, "a.csv", "b.csv")
	p.publish()
	return p
}

func (p prefix) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p prefix) put(name, text string) { p.must(p.store.Put(p.Context(), name, []byte(text))) }
func (p prefix) publish()              { p.must(manifest.Publish(p.Context(), p.store, p.m, nil)) }

func (p prefix) remove(names ...string) {
	for _, name := range names {
		p.must(p.store.Remove(p.Context(), name))
	}
}

// record writes text as the part's file, and leaves its rows and value checksum.
func (p prefix) record(part *manifest.Part, text string) {
	p.put(part.Path, text)
	sum := manifest.NewFingerprinter()
	fmt.Fprint(sum, text)
	part.Size, part.Fingerprint, part.MD5 = sum.Size(), sum.Fingerprint(), sum.MD5()
}

func (p prefix) run(id string, status manifest.Status, names ...string) *manifest.Manifest {
	const text = "id\n1\n2\n"
	m := &manifest.Manifest{RunID: id, ExportName: "orders", Status: status, Format: "csv", StartedAt: time.Date(2024, 3, 9, 12, 0, 0, 5e8, time.UTC)}
	_, sum, err := format.Scan(p.Context(), "csv", strings.NewReader(text), int64(len(text)))
	p.must(err)
	for i, name := range names {
		m.Parts = append(m.Parts, manifest.Part{ID: int64(i), Path: name, Rows: 2, Status: manifest.Committed, ValueChecksum: sum.String()})
		p.record(&m.Parts[i], text)
	}
	m.Tally()
	return m
}

// dropPart edits manifest.json alone, keeping its totals right, and returns its bytes.
func (p prefix) dropPart() []byte {
	p.m.Parts = p.m.Parts[:1]
	p.m.Tally()
	data, err := p.m.Encode()
	p.must(err)
	p.put(manifest.Name, string(data))
	return data
}

var (
	light   = verify.Options{Depth: verify.Light}
	sample  = verify.Options{Depth: verify.Sample}
	content = verify.Options{RequireMD5: true}
)

// Each case wants its failures as a code without the common prefix, and a path.
var cases = []struct {
	name    string
	options verify.Options
	change  func(p prefix)
	want    string
}{
	{"untouched", content, func(prefix) {}, ""},
	{"no rows", content, func(p prefix) { *p.m = *p.run("r2", manifest.Success); p.publish() }, ""},
	{"flipped byte", sample, func(p prefix) { p.put("b.csv", "id\n1\n3\n") }, "PART_CHECKSUM_MISMATCH b.csv"},
	{"flipped byte and no MD5", sample, func(p prefix) { p.m.Parts[1].MD5 = ""; p.publish(); p.put("b.csv", "id\n1\n3\n") }, "PART_CHECKSUM_MISMATCH b.csv"},
	{"truncated and missing", sample, func(p prefix) { p.put("a.csv", "id\n"); p.remove("b.csv") }, "PART_SIZE_MISMATCH a.csv, PART_MISSING b.csv"},
	{"light reads no part", light, func(p prefix) { p.remove("a.csv"); p.put("c.csv", "") }, ""},
	{"other values", content, func(p prefix) { p.record(&p.m.Parts[0], "id\n1\n3\n"); p.publish() }, "VALUE_CHECKSUM a.csv"},
	{"sample decodes nothing", sample, func(p prefix) { p.record(&p.m.Parts[0], "id\n1\n3\n"); p.publish() }, ""},
	{"fewer rows", content, func(p prefix) { p.record(&p.m.Parts[0], "id\n1\n"); p.m.Parts[0].ValueChecksum = ""; p.publish() }, "PART_ROW_COUNT a.csv"},
	{"not Parquet", content, func(p prefix) { p.m.Format, p.m.Parts[1].ValueChecksum = "parquet", ""; p.publish() }, "VALUE_CHECKSUM a.csv, PART_READ_ERROR b.csv"},
	{"no MD5", content, func(p prefix) { p.m.Parts[0].MD5 = ""; p.publish() }, "CONTENT_UNMET a.csv"},
	{"MD5 at light", verify.Options{Depth: verify.Light, RequireMD5: true}, func(prefix) {}, "CONTENT_UNMET manifest.json"},

	{"edited", light, func(p prefix) { p.dropPart() }, "SUCCESS_STALE _SUCCESS, MANIFEST_INCONSISTENT manifest.json"},
	{"edited with its marker", sample, func(p prefix) { p.put("_SUCCESS", string(manifest.Marker(p.dropPart()))) }, "MANIFEST_INCONSISTENT manifest.json"},
	{"edited, marker removed", light, func(p prefix) { p.dropPart(); p.remove("_SUCCESS") }, "SUCCESS_STALE _SUCCESS, MANIFEST_INCONSISTENT manifest.json"},
	{"copy removed", light, func(p prefix) { p.remove("manifest-r1.json") }, "MANIFEST_INCONSISTENT manifest.json"},
	{"copy cut", light, func(p prefix) { p.put("manifest-r1.json", "{") }, "MANIFEST_READ_ERROR manifest-r1.json"},
	{"wrong row_count", light, func(p prefix) { p.m.RowCount++; p.publish() }, "MANIFEST_INCONSISTENT manifest.json"},
	{"wrong part_count", light, func(p prefix) { p.m.PartCount++; p.publish() }, "MANIFEST_INCONSISTENT manifest.json"},
	{"repeated id", light, func(p prefix) { p.m.Parts[1].ID = 0; p.publish() }, "MANIFEST_INCONSISTENT manifest.json"},
	{"repeated path", light, func(p prefix) { p.m.Parts[1].Path = "a.csv"; p.publish() }, "MANIFEST_INCONSISTENT manifest.json"},
	{"path outside", light, func(p prefix) { p.m.Parts[1].Path = "../b.csv"; p.publish() }, "MANIFEST_INCONSISTENT manifest.json"},
	{"manifest cut", light, func(p prefix) { p.put("manifest.json", "{") }, "MANIFEST_READ_ERROR manifest.json"},
	{"manifest removed", light, func(p prefix) { p.remove("manifest.json", "_SUCCESS") }, "MANIFEST_REQUIRED manifest.json"},
	{"all manifests removed", light, func(p prefix) { p.remove("manifest.json", "manifest-r1.json") }, "MANIFEST_REQUIRED manifest.json"},
	{"no prefix", light, func(p prefix) { p.must(os.RemoveAll(p.dir)) }, "MANIFEST_REQUIRED manifest.json"},
	{"prefix is a file", light, func(p prefix) { p.must(errors.Join(os.RemoveAll(p.dir), os.WriteFile(p.dir, nil, 0o600))) }, "LIST_ERROR ."},
	{"failed run", content, func(p prefix) { p.m.Status = manifest.Failed; p.publish() }, "RUN_NOT_SUCCESSFUL manifest.json"},

	{"marker removed", light, func(p prefix) { p.remove("_SUCCESS") }, "SUCCESS_STALE _SUCCESS"},
	{"marker emptied", light, func(p prefix) { p.put("_SUCCESS", "") }, "SUCCESS_MALFORMED _SUCCESS"},
	{"marker huge", light, func(p prefix) { p.put("_SUCCESS", strings.Repeat("x", 1<<20)) }, "SUCCESS_READ_ERROR _SUCCESS"},
	{"marker saved on Windows", light, func(p prefix) {
		data, _ := p.m.Encode()
		p.put("_SUCCESS", "\uFEFF"+strings.ReplaceAll(string(manifest.Marker(data)), "\n", "\r\n"))
	}, ""},

	{"strays", sample, func(p prefix) { p.put("c.csv", ""); p.put("d/a.csv", "") }, "UNTRACKED_OBJECT c.csv, UNTRACKED_OBJECT d/a.csv"},
	{"not strays", sample, func(p prefix) {
		*p.m = *p.run("r2", manifest.Success, "c.csv", "d.csv", "e.csv")
		p.m.Parts[1].Status, p.m.Parts[2].Status = manifest.Superseded, manifest.Quarantined
		p.m.Tally()
		p.publish()
		p.must(p.store.Move(p.Context(), "e.csv", manifest.QuarantineName("r2", "e.csv")))
		p.put("day=1/manifest.json", "")
		p.put("day=1/deeper/a.csv", "")
	}, ""},
	{"live run", sample, func(p prefix) {
		p.must(manifest.WriteRun(p.Context(), p.store, p.run("r2", manifest.Running, "c.csv")))
		p.put("orders_20240309_120000_500.csv", "")
		p.put("orders_20240309_115959_999.csv", "")
	}, "UNTRACKED_OBJECT orders_20240309_115959_999.csv"},

	{"earlier run", verify.Options{RunID: "r1"}, func(p prefix) {
		*p.m = *p.run("r2", manifest.Failed, "c.csv")
		p.publish()
		p.remove("a.csv", "c.csv")
	}, "PART_MISSING a.csv"},
	{"latest run by id", verify.Options{RunID: "r1"}, func(p prefix) { p.remove("_SUCCESS") }, "SUCCESS_STALE _SUCCESS"},
	{"unknown run id", verify.Options{RunID: "r9"}, func(p prefix) { p.remove("a.csv") }, "PART_MISSING a.csv"},
}

func TestPrefix(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := newPrefix(t)
			c.change(p)
			v := verify.Prefix(t.Context(), p.store, c.options)
			var got []string
			for _, f := range v.Failures {
				got = append(got, strings.TrimPrefix(f.Code, "RIVET_VERIFY_")+" "+f.Path)
				if f.Path != "." && !strings.Contains(f.Message, filepath.Base(f.Path)) {
					t.Errorf("%q does not name %s", f.Message, f.Path)
				}
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %+v, want %s", v.Failures, c.want)
			}
			passes := c.want == "" || strings.HasPrefix(c.want, "UNTRACKED")
			if v.Passed != passes || (fail.ClassOf(v.Err()) == fail.Integrity) == passes {
				t.Errorf("passed: %v, error: %v", v.Passed, v.Err())
			}
		})
	}
}

func TestJSONAndPrinting(t *testing.T) {
	p := newPrefix(t)
	p.remove("b.csv")
	v := verify.Prefix(t.Context(), p.store, verify.Options{})
	const wantJSON = `{"manifest_found":true,"legacy_run":false,"parts_verified":1,"parts_md5_verified":1,"parts_failed":1,` +
		`"success_marker_consistent":true,"manifest_self_consistent":true,"passed":false,"depth_level":"full","failures":[` +
		`{"kind":"part_missing","code":"RIVET_VERIFY_PART_MISSING","path":"b.csv","message":"b.csv is missing, and with it 2 rows"}]}`
	if got, _ := json.Marshal(v); string(got) != wantJSON {
		t.Errorf("got %s", got)
	}
	const wantText = `  status:   FAILED (depth full)
  run:      r1
  parts:    1 verified (1 by MD5), 1 failed
  failure:  [RIVET_VERIFY_PART_MISSING] b.csv is missing, and with it 2 rows
`
	var text bytes.Buffer
	if p.must(v.Print(&text)); text.String() != wantText {
		t.Errorf("got\n%s", &text)
	}
}

func TestAnEditIsNamedByField(t *testing.T) {
	p := newPrefix(t)
	p.put(manifest.SuccessName, string(manifest.Marker(p.dropPart())))
	if err := verify.Prefix(t.Context(), p.store, light).Err(); !strings.Contains(fmt.Sprint(err), "in part_count, parts, row_count:") {
		t.Errorf("got %v", err)
	}
}

func TestLegacyRun(t *testing.T) {
	p := newPrefix(t)
	p.remove(manifest.Name, manifest.RunName("r1"))
	p.put(manifest.SuccessName, "")
	if v := verify.Prefix(t.Context(), p.store, sample); !v.LegacyRun || v.ManifestFound || v.Passed || v.Err() != nil || v.Failures == nil {
		t.Errorf("got %+v", v)
	}
	if v := verify.Prefix(t.Context(), p.store, content); fail.CodeOf(v.Err()) != verify.ManifestAbsent.Code() {
		t.Errorf("got %+v", v)
	}
}

// failingStore's files fail after a number of reads.
type failingStore struct {
	destination.Store
	reads int
}

type failingFile struct {
	destination.File
	reads int
}

func (s failingStore) Open(ctx context.Context, name string) (destination.File, error) {
	file, err := s.Store.Open(ctx, name)
	return &failingFile{file, s.reads}, err
}

func (f *failingFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.reads--; f.reads < 0 {
		return 0, errors.New("the disk is unwell")
	}
	return f.File.ReadAt(p, offset)
}

func TestAnUnfinishedCheckIsNotDamage(t *testing.T) {
	p := newPrefix(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	got := slices.Concat(
		verify.Part(cancelled, p.store, "csv", p.m.Parts[0], verify.Sample),
		verify.Part(t.Context(), failingStore{p.store, 0}, "csv", p.m.Parts[0], verify.Full),
		verify.Part(t.Context(), failingStore{p.store, 1}, "csv", p.m.Parts[0], verify.Full))
	if len(got) != 3 || slices.ContainsFunc(got, func(f verify.Failure) bool { return f.Kind != verify.PartReadError }) {
		t.Errorf("got %+v", got)
	}
}
