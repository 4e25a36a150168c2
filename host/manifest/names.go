package manifest

import (
	"regexp"
	"strings"
)

// The fixed names in a prefix.
const (
	// Name is the manifest of the latest run that published.
	Name = "manifest.json"
	// SuccessName is the marker that follows the manifest of a run that succeeded.
	SuccessName = "_SUCCESS"
	// QuarantineDir holds parts that were damaged or replaced.
	QuarantineDir = "_quarantine"
)

var unsafeCharacter = regexp.MustCompile(`[^A-Za-z0-9._-]`)

func safe(runID string) string { return unsafeCharacter.ReplaceAllString(runID, "-") }

// RunName is the name of the manifest that is kept for a run.
func RunName(runID string) string { return "manifest-" + safe(runID) + ".json" }

// IsRunName reports whether name has the form of a [RunName].
func IsRunName(name string) bool {
	return strings.HasPrefix(name, "manifest-") && strings.HasSuffix(name, ".json") && !strings.Contains(name, "/")
}

// QuarantineName is where a run moves the part called name, out of reach of any glob.
func QuarantineName(runID, name string) string {
	return QuarantineDir + "/" + safe(runID) + "/" + name + ".quarantined"
}
