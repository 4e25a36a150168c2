//go:build unix

package sdk_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/model"
)

const incompatible = "RIVET_PLUGIN_INCOMPATIBLE"

func TestLaunchRefusesOtherPrograms(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		script string
		class  fail.Class
		want   string
	}{
		{"", fail.Permanent, "no such file"},
		{"not a program", fail.Permanent, "exec format error"},
		{"#!/bin/sh\necho hello; exec sleep 60", fail.Permanent, "hello"},
		{"#!/bin/sh\necho no library >&2; exit 3", fail.Permanent, "(it printed: no library)"},
		{"#!/bin/sh\necho '1|2|unix|none|grpc'; exec sleep 60", fail.Permanent, "Plugin version: 2"},
		{"#!/bin/sh\nkill -9 $$", fail.Transient, "protocol version 1"},
	} {
		path := filepath.Join(dir, "plugin")
		if c.script != "" {
			if err := os.WriteFile(path, []byte(c.script), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		_, err := client.Launch(t.Context(), "test", path, dir)
		wantFailure(t, err, c.class, incompatible, c.want)
	}
	_, err := client.Launch(t.Context(), "other", binary, dir)
	wantFailure(t, err, fail.Permanent, incompatible, `is the plugin "test", not the source "other"`)
}

func TestLaunchPaths(t *testing.T) {
	dir := t.TempDir()
	// A socket's path is limited to about 100 bytes.
	temp := filepath.Join(dir, strings.Repeat("long", 30))
	if err := os.Mkdir(temp, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", temp)
	t.Chdir(filepath.Dir(binary))
	_, err := client.Launch(t.Context(), "test", "./"+filepath.Base(binary), dir)
	wantFailure(t, err, fail.Permanent, "", "set TMPDIR to a shorter path")

	t.Setenv("TMPDIR", dir)
	plugin, err := client.Launch(t.Context(), "test", "./"+filepath.Base(binary), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer plugin.Close()
	if left, _ := filepath.Glob(filepath.Join(dir, "rivet*")); left != nil {
		t.Errorf("left %q", left)
	}
}

func TestAPluginThatIsClosedAtOnceExitsCleanly(t *testing.T) {
	for range 10 {
		plugin := launch(t, "")
		if plugin.Close(); !plugin.ExitedCleanly() {
			t.Fatal("it had to be killed")
		}
	}
}

func TestASignalledPluginFailsItsReadAsTransient(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		plugin, q := open(t), model.Query{Table: "bulk"}
		q.Schema, _ = plugin.Describe(t.Context(), q)
		signalled := false
		_, err := plugin.Read(t.Context(), q, client.ReadOptions{Fields: q.Schema.Columns}, func(column.Batch) error {
			if signalled {
				return nil
			}
			signalled = true
			return syscall.Kill(plugin.PID(), signal)
		})
		if fail.ClassOf(err) != fail.Transient {
			t.Errorf("%s: got %v", signal, err)
		}
	}
}
