// Package source finds the source plugin of a config and keeps a process of it running.
package source

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rivet-export/rivet/sdk/fail"
)

// find looks only beside the running binary, so that neither the working directory
// nor PATH decides which program gets the database's password.
func find(name string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	binary := filepath.Join(filepath.Dir(self), "rivet-plugin-"+name)
	path, err := exec.LookPath(binary)
	if err != nil {
		return "", fail.Permanent.Errorf("the source type %q needs the executable %s", name, binary).WithCode("RIVET_PLUGIN_NOT_FOUND").
			WithRemedy("put the plugin there, or use an installed type: %s", installed(filepath.Dir(self)))
	}
	return path, nil
}

func installed(dir string) string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.Name(), "rivet-plugin-"); ok {
			names = append(names, strings.TrimSuffix(name, ".exe"))
		}
	}
	return cmp.Or(strings.Join(names, ", "), "there is none")
}
