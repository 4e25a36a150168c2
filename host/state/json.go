package state

import (
	"database/sql/driver"
	"encoding/json"
)

// asJSON stores a value as JSON text, and scans into a pointer. A nil pointer is NULL.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	text, err := json.Marshal(j.value)
	if string(text) == "null" {
		return nil, err
	}
	return string(text), err
}

func (j asJSON) Scan(src any) error {
	if text, ok := src.(string); ok {
		return json.Unmarshal([]byte(text), j.value)
	}
	return nil
}
