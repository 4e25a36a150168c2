package manifest

import "strings"

// BucketExport is the name under which one partition of an export runs. With no bucket it is export.
func BucketExport(export, bucket string) string {
	if bucket == "" {
		return export
	}
	return export + "__" + bucket
}

// BucketRunID is the id that a run of export has in one partition.
func BucketRunID(export, runID, bucket string) string {
	return BucketExport(export, bucket) + strings.TrimPrefix(runID, export)
}
