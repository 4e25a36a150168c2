package report

import (
	"encoding/json"
	"sync"
	"time"
)

// Event is a kind of journal entry.
type Event string

// The events.
const (
	PlanResolved         Event = "PlanResolved"
	PlanWarning          Event = "PlanWarning"
	FileWritten          Event = "FileWritten"
	ChunkStarted         Event = "ChunkStarted"
	ChunkCompleted       Event = "ChunkCompleted"
	ChunkFailed          Event = "ChunkFailed"
	RetryAttempted       Event = "RetryAttempted"
	QualityIssue         Event = "QualityIssue"
	SchemaChanged        Event = "SchemaChanged"
	Warned               Event = "Warning"
	ParallelismAdjusted  Event = "ParallelismAdjusted"
	ValidationResult     Event = "ValidationResult"
	ReconciliationResult Event = "ReconciliationResult"
	RunCompleted         Event = "RunCompleted"
)

// Journal is what happened in a run, in order. Add is safe for concurrent use.
type Journal struct {
	RunID   string  `json:"run_id"`
	Export  string  `json:"export_name"`
	Entries []Entry `json:"entries"`

	mu sync.Mutex
}

// Entry has one event and its details.
type Entry struct {
	At    time.Time                 `json:"recorded_at"`
	Event map[Event]json.RawMessage `json:"event"`
}

// Details are the named values of an event.
type Details map[string]any

// Add records an event, with details that encode as a JSON object.
func (j *Journal) Add(event Event, details any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.Entries = append(j.Entries, Entry{At: Now(), Event: map[Event]json.RawMessage{event: JSON(details)}})
}
