package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/realtraces"
	"github.com/aftertrace/aftertrace/internal/testkit/sim"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

const marker = "zqmarker"

// plantMarkers puts the marker wherever a trace can have a host, a user or a path.
func plantMarkers(t *testing.T, trace []byte) []byte {
	decoder := json.NewDecoder(strings.NewReader(string(trace)))
	decoder.UseNumber()
	var doc map[string]any
	must(t, decoder.Decode(&doc))
	type object = map[string]any
	host, user := marker+"host", marker+"user"
	path := "/home/" + user + "/" + marker + "/train.py"
	for _, key := range []string{"traceName", "trace_id", "cmdline", "displayTimeUnit", "with_stack", marker} {
		doc[key] = path
	}
	doc["host_name"], doc["env"] = host+"."+marker+".example", object{"HOME": path}
	doc["distributedInfo"] = object{
		"rank": 0, "world_size": 1, "backend": marker, "pg_config": []any{object{"pg_desc": marker}},
	}
	doc["deviceProperties"] = []any{object{"name": "NVIDIA H100", "uuid": marker}}

	events := doc["traceEvents"].([]any)
	for _, e := range events {
		event := e.(object)
		args, _ := event["args"].(object)
		if args == nil {
			args = object{}
		}
		for _, key := range []string{
			"Call stack", "kernel_file", "Module Hierarchy", "Process Group Description", "source",
			"Process Group Name", "labels", "stream", marker,
		} {
			args[key] = marker
		}
		args["Concrete Inputs"], args["Input Strides"] = []any{marker, "1"}, []any{object{marker: marker}}
		event["args"], event["stack"], event[marker] = args, []any{path}, marker
		if event["ph"] == "M" {
			args["name"] = "python " + path + " --user " + marker
		}
	}
	add := func(phase, category, name string) {
		events = append(events, object{
			"ph": phase, "cat": category, "name": name, "pid": marker + ":1", "tid": marker,
			"id": marker, "ts": 1, "dur": len(events),
		})
	}
	for _, name := range []string{
		"load " + path, "load /data/" + marker, `C:\` + marker + `\a.py`, "~/" + marker, marker + "/b.py(3): f",
		"get s3://" + marker + "/key", marker + "@" + marker, "rpc to " + host + ":80", "job_" + user,
	} {
		add("X", "user_annotation", name)
		add("X", "python_function", name)
		add("i", marker, name)
	}
	add("X", "kernel", "kernel<(lambda at "+path+":3:4)>")
	doc["traceEvents"] = events
	planted, err := json.Marshal(doc)
	must(t, err)
	return planted
}

// figuresOf returns the rows of a trace's table without their names, in a fixed order.
func figuresOf(t *testing.T, path string) (figures []string) {
	p := start(t, "table", path, "--format=json", "--log-level=error")
	p.Wait()
	var table struct{ Rows []map[string]any }
	if _, text, ok := strings.Cut(p.Output(), "{\n"); ok {
		must(t, json.NewDecoder(strings.NewReader("{"+text)).Decode(&table))
	}
	for _, row := range table.Rows {
		delete(row, "name")
		figures = append(figures, fmt.Sprint(row))
	}
	slices.Sort(figures)
	return figures
}

func TestNoMarkerSurvivesRedaction(t *testing.T) {
	if testing.Short() {
		t.Skip("this exports a trace in every form")
	}
	t.Parallel()
	dir := t.TempDir()
	planted := plantMarkers(t, sim.Play(sim.Scenario{Stacks: true}).Ranks[0].JSON)
	source := testbed.WriteFile(t, dir, marker+"/"+marker+".pt.trace.json", planted)
	finish(t, 0, "process", filepath.Dir(source), "--to", dir+"/dest", "--events", "--label", "by="+marker)
	prune(t, 0, dir+"/dest")
	for _, c := range [][3]string{
		{"slim", source, "slim.json.gz"}, {"export", source, "all.json.gz"},
		{"export", source, "rows.csv"}, {"export", dir + "/dest", "stored.csv"},
	} {
		read := func(flags ...string) string {
			out := filepath.Join(dir, c[2])
			if c[0] == "export" {
				flags = append(flags, "--cache-dir", t.TempDir())
			}
			finish(t, 0, append([]string{c[0], c[1], "-o", out}, flags...)...)
			if strings.HasSuffix(out, ".gz") {
				return readGzip(t, out)
			}
			return testbed.ReadTree(t, dir)[c[2]]
		}
		wantText(t, read(), marker)
		for line := range strings.Lines(read("--redact")) {
			if strings.Contains(line, marker) {
				t.Errorf("%s has the marker in: %.400s", c[2], line)
				break
			}
		}
	}
	want := figuresOf(t, source)
	if got := figuresOf(t, dir+"/slim.json.gz"); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the table has other figures:\n%q\nwant:\n%q", got, want)
	}
}

func TestRedactedRealTracesHaveTheSameFigures(t *testing.T) {
	if testing.Short() {
		t.Skip("this redacts real traces")
	}
	t.Parallel()
	for _, name := range []string{
		"traces/cpu-memory.json.gz", "traces/legacy-2022.json.gz", "traces/vllm-mi300-graph.json.gz",
		"other/jax-attention.xplane.pb", "other/rocprofv3_kernel_trace.csv",
		"accelerators/ascend_trace_view.json", "accelerators/mtia.json", "accelerators/nsys-saxpy.sqlite",
		"accelerators/rocprof_v1_results.json", "accelerators/tf1_timeline_cpu.json",
		"accelerators/tpu_sparsecore.json", "accelerators/tracefusion.json", "accelerators/xpu_steps.json",
		"runs/proton/proton.chrome_trace",
	} {
		source, out := realtraces.Path(t, name), filepath.Join(t.TempDir(), "out.json.gz")
		finish(t, 0, "slim", source, "--redact", "-o", out)
		if want := figuresOf(t, source); len(want) == 0 || !slices.Equal(figuresOf(t, out), want) {
			t.Errorf("%s: the redacted copy has other figures", name)
		}
	}
}
