// Package release names one build of a plugin, and the hash of a file.
package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"regexp"
	"runtime"
	"strings"

	"github.com/rivet-export/rivet/sdk/fail"
)

// BinaryPrefix starts the name of every plugin's binary.
const BinaryPrefix = "rivet-plugin-"

// ThisPlatform is the platform of the running program.
const ThisPlatform = runtime.GOOS + "_" + runtime.GOARCH

// Platforms are those that Rivet is released for.
var Platforms = []string{"darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64", "windows_arm64"}

// These keep every part of an ID safe in a path and in a URL.
var (
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	versionPattern  = regexp.MustCompile(`^[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}(-[0-9A-Za-z.-]{0,63}[0-9A-Za-z])?$`)
	platformPattern = regexp.MustCompile(`^[a-z0-9]{1,16}_[a-z0-9]{1,16}$`)
	hashPattern     = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// ID is one version of a plugin, built for one platform.
type ID struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	Platform string `json:"platform"`
}

// IsName reports whether a plugin may be called name.
func IsName(name string) bool { return namePattern.MatchString(name) }

// IsVersion reports whether version is exact, like 1.2.3 or 1.2.3-rc.1.
func IsVersion(version string) bool { return versionPattern.MatchString(version) }

// Check refuses an ID with a malformed part.
func (id ID) Check() error {
	switch {
	case !IsName(id.Name):
		return fail.Permanent.Errorf("%.80q is not a plugin's name", id.Name).WithRemedy("use letters, digits, - and _")
	case !IsVersion(id.Version):
		return fail.Permanent.Errorf("%.80q is not an exact version", id.Version).WithRemedy("write one like 1.2.3 or 1.2.3-rc.1")
	case !platformPattern.MatchString(id.Platform):
		return fail.Permanent.Errorf("%.80q is not a platform", id.Platform).WithRemedy("write one like %s", ThisPlatform)
	}
	return nil
}

func (id ID) String() string { return id.Name + " " + id.Version + " for " + id.Platform }

// Binary is the name of the executable file.
func (id ID) Binary() string {
	if strings.HasPrefix(id.Platform, "windows_") {
		return BinaryPrefix + id.Name + ".exe"
	}
	return BinaryPrefix + id.Name
}

// Reports says whether a plugin that gives its version as reported is this one. Go modules write v1.2.3.
func (id ID) Reports(reported string) bool { return strings.TrimPrefix(reported, "v") == id.Version }

// Compare orders IDs by the text of their name, version and platform.
func Compare(a, b ID) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Platform, b.Platform))
}

// SHA256 is a hash in lower-case hex.
type SHA256 string

// ParseSHA256 reads a hash in hex of either case.
func ParseSHA256(text string) (hash SHA256, ok bool) {
	text = strings.ToLower(text)
	return SHA256(text), hashPattern.MatchString(text)
}

// Copy is [io.Copy] that hashes what it copies.
func Copy(w io.Writer, r io.Reader) (SHA256, error) {
	hash := sha256.New()
	_, err := io.Copy(io.MultiWriter(w, hash), r)
	return SHA256(hex.EncodeToString(hash.Sum(nil))), err
}
