package export

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/host/destination"
	"github.com/rivet-export/rivet/host/manifest"
	"github.com/rivet-export/rivet/host/partition"
)

// Location is a directory that an export writes to.
type Location struct {
	Dir string
	// Bucket is empty unless the export is partitioned.
	Bucket string
}

// Locate finds an export's directories without the source or the state: its one destination,
// or each partition that has files.
func Locate(ctx context.Context, e *config.Export, at config.Placeholders) ([]Location, error) {
	at.Export = e.Name
	if e.Partition.Column == "" {
		return []Location{{Dir: e.Destination.Expand(at)}}, nil
	}
	const mark = "\x00" // no path holds one
	at.Partition = partition.Directory(e.Partition.Column, mark)
	template := e.Destination.Expand(at)
	root := filepath.Dir(template[:strings.Index(template, mark)])
	below, _ := filepath.Rel(root, template)
	pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(filepath.ToSlash(below)), mark, "([^/]+)") + "/([^/]+)$")

	objects, err := destination.Local(root).List(ctx)
	var found []Location
	seen := map[string]bool{}
	for _, object := range objects {
		// A partition that only a failed run reached has nothing but that run's manifest.
		if m := pattern.FindStringSubmatch(object.Name); m != nil && !seen[m[1]] && !manifest.IsRunName(m[len(m)-1]) {
			seen[m[1]] = true
			found = append(found, Location{Dir: strings.ReplaceAll(template, mark, m[1]), Bucket: m[1]})
		}
	}
	if found == nil {
		found = []Location{{Dir: root}}
	}
	return found, err
}
