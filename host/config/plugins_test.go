package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRepinChangesOnlyTheVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rivet.yaml")
	// @ stands for the version that must change.
	for template, rewritten := range map[string]bool{
		"# 1.0.0\nplugins:\n  a:\n    mirror: m/1.0.0\n    version: @ # was 1.0.0\n":         true,
		"\uFEFFplugins: {b: {version: 1.0.0, mirror: é😀}, a: {mirror: m, version: '@'}}\r\n": true,
		"plugins:\r\n  a:\r\n    version:\r\n      \"@\"\r\n    mirror: m\r\n":               true,
		`{"plugins": {"a": {"version": "@", "mirror": "m"}}}`:                                true,
		"plugins:\n  b: &both {version: 1.0.0, mirror: m}\n  a: {<<: *both, version: @}\n":   true,
		"plugins:\n  a: &both {version: @, mirror: m}\n  b: *both\n":                         false,
		"plugins:\n  b: {version: &both @, mirror: m}\n  a: {version: *both, mirror: m}\n":   false,
	} {
		if err := os.WriteFile(path, []byte(strings.Replace(template, "@", "1.0.0", 1)), 0o666); err != nil {
			t.Fatal(err)
		}
		got, err := Repin(path, "a", "2.0.0-rc.1")
		if rewritten && string(got) != strings.Replace(template, "@", "2.0.0-rc.1", 1) || !rewritten && (err == nil || !strings.Contains(err.Error(), "by hand")) {
			t.Errorf("%q: got %q, %v", template, got, err)
		}
	}
}

func TestBadPins(t *testing.T) {
	for text, want := range map[string]string{
		"plugins: [a]":                                   "c:1:1: plugins must be a block",
		"plugins: {a: 1.0.0}":                            "needs a version and a mirror",
		"plugins: {a: {version: 1.0.0}}":                 "has no mirror",
		"plugins: {a: {version: 1.0.0, miror: m}}":       "mirror",
		"plugins: {a: {version: 1.0, mirror: m}}":        "c:1:15: the version of a is not exact",
		"plugins: {a: {version: '>=1.0.0', mirror: m}}":  "not exact",
		"plugins: {a: {version: 1.0.0/../x, mirror: m}}": "not exact",
		"plugins: {../a: {version: 1.0.0, mirror: m}}":   "not a plugin's name",
		"plugins: {}\nplugins: {}":                       "c:2:1",
	} {
		if _, err := parsePins("c", "/c", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
