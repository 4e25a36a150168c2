// Package scaffold writes the module of a new source plugin.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/sdk/fail"
)

// The suffix keeps the go command from taking the files for a module of ours.
//
//go:embed files/*.tmpl
var files embed.FS

var (
	// A name is also part of a module path, a file name and a YAML key.
	plainName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)
	sdkModule = regexp.MustCompile(`(?m)^module github\.com/rivet-export/rivet/sdk\s*$`)
)

// Write makes the directory rivet-plugin-<name> in parent, for a module that uses the SDK
// in the directory sdk. It returns the new directory, and refuses one that exists.
func Write(parent, name, sdk string) (string, error) {
	if !plainName.MatchString(name) {
		return "", fail.Permanent.Errorf("%q cannot name a plugin", name).
			WithRemedy("use up to 64 lower-case letters, digits, - and _, starting with a letter")
	}
	if config.IsSourceKey(name) || name == "null" {
		return "", fail.Permanent.Errorf("%q already has a meaning in the source block of a config", name).WithRemedy("choose another name")
	}
	sdk, err := locateSDK(sdk)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, "rivet-plugin-"+name)
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return "", fail.Permanent.Errorf("%s already exists", dir).WithRemedy("choose another name, or move it away")
	} else if err != nil {
		return "", fail.Permanent.Errorf("cannot make the module: %w", err).WithRemedy("run this in a writable directory")
	}
	if err := fill(dir, strings.NewReplacer("{{name}}", name, "{{sdk}}", strconv.Quote(sdk))); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

func locateSDK(dir string) (string, error) {
	const remedy = "clone Rivet's repository and pass its sdk directory, as in --sdk rivet/sdk"
	if dir == "" {
		return "", fail.Permanent.Errorf("the SDK is not published, so a new plugin needs a local copy of it").WithRemedy(remedy)
	}
	if module, _ := os.ReadFile(filepath.Join(dir, "go.mod")); !sdkModule.Match(module) {
		return "", fail.Permanent.Errorf("%s does not hold the go.mod of Rivet's SDK", dir).WithRemedy(remedy)
	}
	return filepath.Abs(dir)
}

func fill(dir string, blanks *strings.Replacer) error {
	entries, err := files.ReadDir("files")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		text, err := files.ReadFile("files/" + entry.Name())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, strings.TrimSuffix(entry.Name(), ".tmpl")), []byte(blanks.Replace(string(text))), 0o666)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Resolve has the go command complete the go.mod and go.sum of the module in dir.
func Resolve(ctx context.Context, dir string) error {
	tidy := exec.CommandContext(ctx, "go", "mod", "tidy")
	tidy.Dir, tidy.Env = dir, append(os.Environ(), "GOWORK=off")
	if output, err := tidy.CombinedOutput(); err != nil {
		return fail.Permanent.Errorf("%s was written, but its dependencies were not resolved: %s", dir, bytes.TrimSpace(append(output, err.Error()...))).
			WithRemedy("run `go mod tidy` there, with Go installed and a module proxy in reach")
	}
	return nil
}
