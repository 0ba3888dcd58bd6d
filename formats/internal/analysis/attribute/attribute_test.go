package attribute_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/attribute"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/tally"
	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/read/chrome"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/combine/graphs"
	"github.com/aftertrace/aftertrace/internal/testkit/sketch"
)

func attributeEvents(t *testing.T, events ...[]string) (summary.Attribution, graphs.Record) {
	t.Helper()
	tr := trace.New(trace.Limits{}, nil)
	if err := chrome.Read(sketch.Kineto(slices.Concat(events...)...), tr, chrome.Options{}); err != nil {
		t.Fatal(err)
	}
	tally.Relink(tr)
	return attribute.Trace(timeline.New(tr, 1), "trace.json", "pytorch")
}

// times maps an operator, "operator in module" or a reason for unexplained graph work to microseconds.
type times map[string]int64

func wantTimes(t *testing.T, a summary.Attribution, want times) {
	t.Helper()
	got := times{}
	for _, row := range a.Modules {
		name := row.Name
		if row.Module != "" {
			name += " in " + row.Module
		}
		got[name] = row.Device / 1000
	}
	for _, u := range a.Graphs.Unexplained {
		got[u.Reason] = u.Device / 1000
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEagerWorkGoesToItsOperatorShapesAndModule(t *testing.T) {
	inputs := sketch.Inputs("[[8, 4], [4, 2]]", "float", "float")
	a, record := attributeEvents(t, []string{
		sketch.Module("Linear", 0, 20), sketch.Operator("aten::mm", 1, 10, 1, inputs),
		sketch.Operator("aten::mm", 30, 10, 2, inputs),
		sketch.Event("kernel", "gemm", 0, 7, 50, 4, sketch.IDs(1, 11)),
		sketch.Event("kernel", "gemm", 0, 7, 55, 2, sketch.IDs(2, 12)),
		sketch.Event("kernel", "splitk", 0, 7, 60, 1, sketch.IDs(1, 13)),
		sketch.Kernel("stray", 70, 9, 14),
	})
	wantTimes(t, a, times{"aten::mm in Linear": 5, "aten::mm": 2})
	if want := []summary.Share{{Name: "aten::mm", Calls: 2, Device: 7000}}; !slices.Equal(a.Operators, want) {
		t.Errorf("got operators %+v, want %+v", a.Operators, want)
	}
	if len(a.Shapes) != 1 || a.Shapes[0].InputShapes != "[[8, 4], [4, 2]]" {
		t.Errorf("got shapes %+v", a.Shapes)
	}
	if a.Unattributed != 9000 {
		t.Errorf("got %d ns without an operator, want 9000", a.Unattributed)
	}
	if len(record.Captures)+len(record.Replays) > 0 {
		t.Errorf("a trace without graphs has the record %+v", record)
	}
}

// An operation is an operator, and the calls into the runtime that it makes.
type operation struct {
	operator string
	calls    []string
}

const (
	launchCall = "cudaLaunchKernel"
	memsetCall = "cudaMemsetAsync"
)

var (
	mm   = operation{"aten::mm", []string{launchCall}}
	silu = operation{"aten::silu", []string{launchCall}}
	add  = operation{"aten::add", []string{launchCall}}
)

// capture returns the events of a graph's capture, which ends before 1,000 µs.
func capture(operations ...operation) []string {
	events := []string{sketch.Call("cudaStreamBeginCapture", 0, 1, "")}
	for i, o := range operations {
		start := 20 * (i + 1)
		events = append(events, sketch.Operator(o.operator, start, 19, start, ""))
		for j, call := range o.calls {
			events = append(events, sketch.Call(call, start+1+2*j, 1, sketch.IDs(start, start+1+j)))
		}
	}
	return append(events, sketch.Call("cudaStreamEndCapture", 999, 1, ""))
}

// A node is a kernel of a replay. With a number of 0 it has no graph node id.
type node struct {
	name           string
	stream, number int
	module         string
}

// replay returns a graph launch whose kernels start in the given order, and take 1, 2, 4... µs.
func replay(nodes ...node) []string {
	events := []string{sketch.Call("cudaGraphLaunch", 2000, 1, sketch.IDs(0, 2000))}
	for i, n := range nodes {
		args := sketch.IDs(0, 2000)
		if n.number > 0 {
			args += fmt.Sprintf(`, "graph id": 2, "graph node id": %d`, 2<<32+n.number-1)
		}
		if n.module != "" {
			args += fmt.Sprintf(`, "module_fqn": %q`, n.module)
		}
		category := "kernel"
		if n.name == "Memset" {
			category = "gpu_memset"
		}
		events = append(events, sketch.Event(category, n.name, 0, 7+n.stream, 2100+100*i, 1<<i, args))
	}
	return events
}

func TestReplaysTakeTheOperatorsOfTheirCapture(t *testing.T) {
	const gemm, activation, sum = "nvjet_tst", "silu_kernel", "CUDAFunctor_add"
	mmWithMemset := operation{"aten::mm", []string{memsetCall, launchCall}}
	plain, inOrder := capture(mm, silu, add), times{"aten::mm": 1, "aten::silu": 2, "aten::add": 4}
	for name, c := range map[string]struct {
		capture []string
		nodes   []node
		want    times
	}{
		"one stream": {plain, []node{{name: gemm}, {name: activation}, {name: sum}}, inOrder},
		"no capture": {nil, []node{{name: gemm}}, times{"no_capture": 1}},

		"a memset that left no record": {
			capture(mmWithMemset, silu, add), []node{{name: gemm}, {name: activation}, {name: sum}}, inOrder},
		"one memset of two left a record": {
			capture(mmWithMemset, silu, operation{"aten::addmm", mmWithMemset.calls}),
			[]node{{name: gemm}, {name: activation}, {name: "Memset"}, {name: gemm}},
			times{"aten::mm": 1, "aten::silu": 2, "aten::addmm": 12}},
		"the last kernel is lost": {
			plain, []node{{name: gemm}, {name: activation}}, times{"aten::mm": 1, "aten::silu": 2}},
		"a kernel in the middle is lost": {plain, []node{{name: gemm}, {name: sum}}, times{"mismatch": 3}},
		"two kernels are lost": {
			capture(mm, silu, add, add), []node{{name: gemm}, {name: activation}}, times{"mismatch": 3}},
		"a kernel too many": {capture(mm, silu), []node{{name: gemm}, {name: activation}, {name: sum}}, times{"mismatch": 7}},

		"branches without node ids": {
			plain, []node{{name: gemm}, {name: activation, stream: 1}, {name: sum}}, times{"unordered": 7}},
		"a later branch starts first": {
			plain, []node{{activation, 1, 2, ""}, {gemm, 0, 1, ""}, {sum, 0, 3, ""}},
			times{"aten::mm": 2, "aten::silu": 1, "aten::add": 4}},
		"node ids that give a product no GEMM": {
			plain, []node{{gemm, 0, 2, ""}, {activation, 1, 1, ""}, {sum, 0, 3, ""}}, times{"unordered": 7}},
		"node ids that contradict the names": {
			plain, []node{{gemm, 0, 1, ""}, {activation, 1, 3, ""}, {sum, 0, 2, ""}}, times{"unordered": 7}},
		"node ids that contradict a stream": {
			plain, []node{{"a", 0, 3, ""}, {"b", 1, 2, ""}, {"c", 0, 1, ""}}, times{"unordered": 7}},
		"on one stream the starts decide": {
			plain, []node{{gemm, 0, 3, ""}, {activation, 0, 2, ""}, {sum, 0, 1, ""}}, inOrder},

		"labels without a capture": {
			nil, []node{{name: gemm, module: "layers.0.w1"}, {name: activation}},
			times{"[graph] in layers.0.w1": 1, "no_capture": 2}},
		"labels with a capture": {
			capture(mm, silu), []node{{name: gemm, module: "layers.0.w1"}, {name: activation}},
			times{"aten::mm in layers.0.w1": 1, "aten::silu": 2}},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := attributeEvents(t, c.capture, replay(c.nodes...))
			wantTimes(t, a, c.want)
		})
	}
}

func TestAnOperatorWhoseFirstCallLeftNoRecordIsCounted(t *testing.T) {
	a, _ := attributeEvents(
		t,
		capture(operation{"aten::mm", []string{memsetCall, launchCall}}),
		replay(node{name: "gemm"}),
	)
	if want := []summary.Share{{Name: "aten::mm", Calls: 1, Device: 1000}}; !slices.Equal(a.Operators, want) {
		t.Errorf("got %+v, want %+v", a.Operators, want)
	}
}

func TestTheRecordLetsAnotherTraceExplainAReplay(t *testing.T) {
	_, captured := attributeEvents(t, capture(mm, silu))
	_, replayed := attributeEvents(t, replay(node{name: "gemm"}, node{name: "silu_kernel"}))
	if len(replayed.Replays) != 1 {
		t.Fatalf("got the record %+v, want one replay", replayed)
	}
	got := times{}
	for _, share := range graphs.NewLibrary(&captured).Explain(&replayed, replayed.Replays[0]).Shares {
		got[share.Site.Operator] += share.Device / 1000
	}
	if want := (times{"aten::mm": 1, "aten::silu": 2}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
