package summary_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/summary"
)

const us = 1000

// summarise goes the way of a stored summary: it reads a trace, writes summary.json and reads that back.
func summarise(t testing.TB, name string, src io.Reader, rules string) *summary.Summary {
	t.Helper()
	profile, err := formats.Read(t.Context(), name, src, formats.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var stored bytes.Buffer
	if err := profile.WriteSummary(&stored, name, []byte(rules)); err != nil {
		t.Fatal(err)
	}
	s, err := summary.Decode(stored.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if s.Measured && s.SelfDevice != *profile.Table.SelfDevice {
		t.Errorf("the summary has %d ns of device time, and the table %d", s.SelfDevice, *profile.Table.SelfDevice)
	}
	return s
}

func kineto(events ...string) io.Reader {
	return strings.NewReader(`{"schemaVersion": 1, "traceEvents": [` + strings.Join(events, ",\n") + "]}")
}

// The times of these events are microseconds from an arbitrary start.
func event(cat, name string, pid, tid, start, dur int, args string) string {
	return fmt.Sprintf(`{"ph": "X", "cat": %q, "name": %q, "pid": %d, "tid": %d, "ts": %d, "dur": %d, "args": {%s}}`,
		cat, name, pid, tid, 1000+start, dur, args)
}

func kernel(name string, start, dur, correlation int) string {
	return event("kernel", name, 0, 7, start, dur, fmt.Sprintf(`"correlation": %d`, correlation))
}

func launch(start, correlation int) string {
	return event("cuda_runtime", "cudaLaunchKernel", 100, 100, start, 1, fmt.Sprintf(`"correlation": %d`, correlation))
}

func annotation(name string, start, dur int) string {
	return event("user_annotation", name, 100, 100, start, dur, "")
}

func runOf(t testing.TB, summaries ...*summary.Summary) *summary.Run {
	t.Helper()
	runs := summary.Group(summaries)
	if len(runs) != 1 {
		t.Fatalf("got %d runs, want 1", len(runs))
	}
	return runs[0]
}
