package formats

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/tally"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// A Table is what PyTorch's key_averages().table() shows, with exact numbers. Its JSON form is
// table.json.
type Table struct {
	Schema int    `json:"schema"`
	Format string `json:"format"`
	// DeviceType heads the device columns of the text, as "XPU". If it is empty, "CUDA" does.
	DeviceType string `json:"device_type,omitempty"`
	// The totals of all rows, in nanoseconds. They are nil if the trace gave no numbers.
	SelfCPU    *int64    `json:"self_cpu_ns,omitempty"`
	SelfDevice *int64    `json:"self_device_ns,omitempty"`
	Findings   []Finding `json:"findings"`
	Rows       []Row     `json:"rows"`
}

// A Row adds up the events of one name on the host, or on the device. Times are nanoseconds.
type Row struct {
	Name       string `json:"name"`
	OnDevice   bool   `json:"on_device"`
	Annotation bool   `json:"annotation"`
	Calls      int64  `json:"calls"`
	SelfCPU    int64  `json:"self_cpu_ns"`
	CPU        int64  `json:"cpu_ns"`
	SelfDevice int64  `json:"self_device_ns"`
	Device     int64  `json:"device_ns"`
	// InputShapes is empty unless the table is grouped by shape.
	InputShapes Shapes `json:"input_shapes,omitempty"`
	// Memory is nil unless the trace was made with memory profiling.
	*Memory

	order int // of first start, which breaks ties
}

// Shapes are those of an operator's inputs, as PyTorch prints them: "[[32, 64], []]", or "[]" if
// none were recorded. A scalar or a list of tensors has the shape []. In JSON they are lists of
// numbers.
type Shapes string

const noShapes = "[]"

// MarshalJSON writes the shapes as lists.
func (s Shapes) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(s, noShapes)), nil }

// UnmarshalJSON reads what MarshalJSON writes.
func (s *Shapes) UnmarshalJSON(text []byte) error {
	var dims [][]int64
	err := json.Unmarshal(text, &dims)
	*s = Shapes(trace.FormatShapes(dims))
	return err
}

// Memory is the bytes that a row's events allocated, less those they freed.
type Memory struct {
	SelfCPUBytes    int64 `json:"self_cpu_bytes"`
	CPUBytes        int64 `json:"cpu_bytes"`
	SelfDeviceBytes int64 `json:"self_device_bytes"`
	DeviceBytes     int64 `json:"device_bytes"`
}

func (r *Row) memory() Memory {
	if r.Memory == nil {
		return Memory{}
	}
	return *r.Memory
}

func (t *Table) fill(rows []tally.Row, withMemory bool) {
	t.SelfCPU, t.SelfDevice = new(int64), new(int64)
	t.Rows = slices.Grow(t.Rows, len(rows))
	for i, r := range rows {
		row := Row{
			Name: r.Name, OnDevice: r.OnDevice, Annotation: r.Annotation, Calls: r.Calls,
			InputShapes: Shapes(r.Shapes), order: i,
			SelfCPU: r.Self.CPU, CPU: r.Total.CPU, SelfDevice: r.Self.Device, Device: r.Total.Device,
		}
		if withMemory {
			row.Memory = &Memory{
				r.Self.CPUBytes, r.Total.CPUBytes, r.Self.DeviceBytes, r.Total.DeviceBytes,
			}
		}
		*t.SelfCPU += row.SelfCPU
		if row.OnDevice && !row.Annotation {
			*t.SelfDevice += row.SelfDevice
		}
		t.Rows = append(t.Rows, row)
	}
	t.sortBy(sortKey("self_device_time_total"))
}

// Sort orders the rows by one of the keys that PyTorch's table takes as
// sort_by, largest first. Ties keep the order of first start.
func (t *Table) Sort(key string) error {
	value := sortKey(strings.NewReplacer("cuda", "device", "xpu", "device").Replace(key))
	if value == nil {
		return fmt.Errorf("unknown sort key %q: use count, cpu_time, cuda_time, or one of "+
			"cpu_time_total, cuda_time_total, cpu_memory_usage and cuda_memory_usage with or "+
			"without self_ before it; device may stand for cuda", key)
	}
	t.sortBy(value)
	return nil
}

// A measure is a sum, and what to divide it by.
type measure func(*Row) (sum, count int64)

func (t *Table) sortBy(value measure) {
	slices.SortStableFunc(t.Rows, func(a, b Row) int {
		x, m := value(&a)
		y, n := value(&b)
		if m == n {
			return cmp.Or(cmp.Compare(y, x), cmp.Compare(a.order, b.order))
		}
		return cmp.Or(cmp.Compare(float64(y)/float64(n), float64(x)/float64(m)),
			cmp.Compare(a.order, b.order))
	})
}

func sortKey(key string) measure {
	return map[string]measure{
		"count":                    func(r *Row) (int64, int64) { return r.Calls, 1 },
		"cpu_time":                 func(r *Row) (int64, int64) { return r.CPU, r.Calls },
		"device_time":              func(r *Row) (int64, int64) { return r.Device, r.Calls },
		"cpu_time_total":           func(r *Row) (int64, int64) { return r.CPU, 1 },
		"device_time_total":        func(r *Row) (int64, int64) { return r.Device, 1 },
		"self_cpu_time_total":      func(r *Row) (int64, int64) { return r.SelfCPU, 1 },
		"self_device_time_total":   func(r *Row) (int64, int64) { return r.SelfDevice, 1 },
		"cpu_memory_usage":         func(r *Row) (int64, int64) { return r.memory().CPUBytes, 1 },
		"device_memory_usage":      func(r *Row) (int64, int64) { return r.memory().DeviceBytes, 1 },
		"self_cpu_memory_usage":    func(r *Row) (int64, int64) { return r.memory().SelfCPUBytes, 1 },
		"self_device_memory_usage": func(r *Row) (int64, int64) { return r.memory().SelfDeviceBytes, 1 },
	}[key]
}

// head returns the first limit rows, or all if limit is negative.
func (t *Table) head(limit int) []Row {
	if limit < 0 {
		return t.Rows
	}
	return t.Rows[:min(limit, len(t.Rows))]
}
