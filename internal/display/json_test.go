package display

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
)

// A sizeRecorder keeps what is written to it, and the size of the largest write.
type sizeRecorder struct {
	bytes.Buffer
	largest int
}

func (r *sizeRecorder) Write(p []byte) (int, error) {
	r.largest = max(r.largest, len(p))
	return r.Buffer.Write(p)
}

func TestWriteJSONStreamsWhatEncodingJSONWouldWrite(t *testing.T) {
	type row struct {
		Name    string           `json:"name"`
		Share   float64          `json:"share,omitempty"`
		Length  time.Duration    `json:"length,omitzero"`
		Missing []int            `json:"missing"`
		Empty   []int            `json:"empty"`
		ByName  map[string]int64 `json:"by_name"`
		Raw     json.RawMessage  `json:"raw"`
		At      time.Time        `json:"at"`
	}
	names := []string{"a<b>&c", "é\u2028\u009b\x7f\x1b[2J", "\"\\\n\t\b", "日本\u202e"}
	var rows []row
	for i := range 5000 {
		rows = append(rows, row{
			Name: strings.Repeat(names[i%len(names)], i%7), Share: float64(i%3) / 3e7, Length: time.Duration(i % 2),
			Empty: []int{}, ByName: map[string]int64{"b": 1, "a": -1 << 62}, Raw: []byte(`{"x":[1,{}],"y":"<"}`),
		})
	}
	var whole bytes.Buffer
	encoder := json.NewEncoder(&whole)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(rows); err != nil {
		t.Fatal(err)
	}

	var got sizeRecorder
	if err := WriteJSON(&got, rows); err != nil {
		t.Fatal(err)
	}
	if want := JSON(whole.Bytes()); !bytes.Equal(got.Bytes(), want) {
		t.Errorf("got %.900s, want %.900s", got.Bytes(), want)
	}
	if got.largest > got.Len()/10 {
		t.Errorf("one write had %d of the %d bytes", got.largest, got.Len())
	}
}
