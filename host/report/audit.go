package report

// The statuses of a reconciled chunk.
const (
	Match    = "match"
	Mismatch = "mismatch"
	Unknown  = "unknown"
)

// Audit compares each chunk of a run with the source.
type Audit struct {
	Version  string       `json:"rivet_version"`
	Export   string       `json:"export_name"`
	RunID    string       `json:"run_id"`
	Strategy string       `json:"strategy"`
	Deep     bool         `json:"deep,omitempty"`
	Chunks   []ChunkAudit `json:"partitions"`
	Summary  struct {
		Chunks       int   `json:"total_partitions"`
		Matches      int   `json:"matches"`
		Mismatches   int   `json:"mismatches"`
		Unknown      int   `json:"unknown"`
		SourceRows   int64 `json:"total_source_rows"`
		ExportedRows int64 `json:"total_exported_rows"`
	} `json:"summary"`
}

// ChunkAudit is one chunk of an Audit.
type ChunkAudit struct {
	Kind string `json:"kind"`
	// Identifier is like "chunk 3 [301..400]".
	Identifier string `json:"identifier"`
	Source     *int64 `json:"source_count"`
	Exported   *int64 `json:"exported_count"`
	Status     string `json:"status"`
	Note       string `json:"note,omitempty"`
}

// Total fills the summary.
func (a *Audit) Total() {
	s := &a.Summary
	counts := map[string]*int{Match: &s.Matches, Mismatch: &s.Mismatches, Unknown: &s.Unknown}
	for _, c := range a.Chunks {
		s.Chunks++
		*counts[c.Status]++
		if c.Source != nil {
			s.SourceRows += *c.Source
		}
		if c.Exported != nil {
			s.ExportedRows += *c.Exported
		}
	}
}

// RepairPlan lists the chunks to export again.
type RepairPlan struct {
	Version  string   `json:"rivet_version"`
	Export   string   `json:"export_name"`
	RunID    string   `json:"reconcile_run_id"`
	Strategy string   `json:"strategy"`
	Actions  []Action `json:"actions"`
	Skipped  []string `json:"skipped"`
}

// Action is one chunk to export again.
type Action struct {
	Chunk    int    `json:"chunk_index"`
	StartKey string `json:"start_key"`
	EndKey   string `json:"end_key"`
	Reason   string `json:"reason"`
}

// Repair is how a RepairPlan went.
type Repair struct {
	Plan  *RepairPlan `json:"plan"`
	RunID string      `json:"repair_run_id"`
	// Results pairs each Action with {"executed": ...} or {"failed": ...}.
	Results [][2]any `json:"results"`
	Summary struct {
		Planned  int   `json:"planned"`
		Executed int   `json:"executed"`
		Skipped  int   `json:"skipped"`
		Failed   int   `json:"failed"`
		Rows     int64 `json:"rows_written"`
	} `json:"summary"`
}
