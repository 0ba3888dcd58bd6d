package formats_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

func repeated(n int, event func(i int) string) string {
	events := make([]string, n)
	for i := range events {
		events[i] = event(i)
	}
	return kineto(events...)
}

func TestRefusalSaysHowMuchMemoryWouldDo(t *testing.T) {
	if testing.Short() {
		t.Skip("this reads several large traces")
	}
	const limit = 1 << 20
	// Most of this one is Python frames, which take no memory, and they lie between the events that do.
	served, _ := synth.Bytes(synth.Options{Steps: 3000})
	for name, trace := range map[string]string{
		"events":         string(served),
		"gzipped events": gzipped(string(served)),
		"names":          repeated(8000, func(i int) string { return op(fmt.Sprint("name", i), i, 1, i) }),
		"shapes":         repeated(8000, func(i int) string { return event("cpu_op", "a", 1, 1, i, 1, fmt.Sprintf(`"Input Dims": [[%d]]`, i)) }),
		"nested events":  repeated(15_000, func(i int) string { return op("ab"[i%2:][:1], i, 100_000-2*i, i) }),
		"more of them":   repeated(60_000, func(i int) string { return op("ab"[i%2:][:1], i, 200_000-2*i, i) }),
		"a database":     database(t, nsysExport, manyKernels("60000")),
		"a long event":   kineto(frame(strings.Repeat("x", 3<<20), 0, 1), op("a", 0, 1, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			within := func(memory int64) *formats.Profile {
				return readNamed(t, "", trace, formats.Options{Limits: formats.Limits{Memory: memory}})
			}
			p := within(limit)
			wantFinding(t, p.Table, "limit_exceeded", "1.0 MiB", "needs about")
			_, need := p.Exceeded()
			wantCodes(t, within(need).Table)
			if !within(need / 3).NeedsMemory() {
				t.Errorf("it asks for %d bytes, but a third would do", need)
			}
		})
	}
}

func TestMemoryLimitCountsWhatIsNoRecord(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for name, trace := range map[string]string{
		"labels":  repeated(200, func(i int) string { return label("thread", 1, i, long) }),
		"modules": repeated(30_000, func(i int) string { return frame("nn.Module: Linear_1", i, 1) }),
		"collectives": repeated(200, func(i int) string {
			return event("kernel", "k", 0, 7, i, 1, fmt.Sprintf(`"Collective name": "%s%d"`, long, i))
		}),
		"keys": kineto(event("cpu_op", "a", 1, 1, 0, 1, strings.Repeat(`"k":1,`, 20_000)+`"k":1`)),
	} {
		if !readNamed(t, "", trace, formats.Options{Limits: formats.Limits{Memory: 1 << 20}}).NeedsMemory() {
			t.Errorf("%s are not counted", name)
		}
	}
}

func TestDeepNestingIsCountedRight(t *testing.T) {
	const depth = 3000
	table := tableOf(t, repeated(depth, func(i int) string { return op("ab"[i%2:][:1], i, 2*(depth-i), i+1) }))
	wantRows(t, table, "a x1500 cpu 3000/4503000", "b x1500 cpu 3000/4500000")
}

func tableByShape(t *testing.T, text string) *formats.Table {
	t.Helper()
	table, err := readNamed(t, "", text, formats.Options{}).TableByShape()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestTableByShape(t *testing.T) {
	mm := func(ts, dur, id int, dims, types string) string {
		return event(
			"cpu_op",
			"mm",
			1,
			1,
			ts,
			dur,
			fmt.Sprintf(`"External id": %d, "Input Dims": %s, "Input type": %s`, id, dims, types),
		)
	}
	table := tableByShape(t, kineto(
		mm(
			0,
			10,
			1,
			"[[2,3],[]]",
			`["float"]`,
		),
		mm(20, 10, 2, "[[2, 3], [[4], [5]]]", `["int"]`),
		kernel("k", 90, 5, 2, 9),
		mm(40, 8, 3, "[[7]]", "[]"),
		mm(41, 2, 4, "[[2,3],[]]", "[]"), // an only child is its parent's call, whatever its shapes
		op("mm", 60, 1, 5),
	))
	wantRows(t, table, "mm x2 cpu 20/20 dev 5/5", "k x1 dev 5/5", "mm x1 cpu 8/8", "mm x1 cpu 1/1")

	var stored formats.Table
	if err := json.Unmarshal([]byte(written(t, table.WriteJSON, -1)), &stored); err != nil {
		t.Fatal(err)
	}
	csv, text := strings.Split(
		written(t, table.WriteCSV, -1),
		"\n",
	), strings.Split(written(t, table.WriteText, -1), "\n")
	for i, want := range []string{"[[2, 3], []]", "[]", "[[7]]", "[]"} {
		if string(stored.Rows[i].InputShapes) != want || !strings.HasSuffix(strings.TrimSuffix(csv[i+1], `"`), want) ||
			!strings.HasSuffix(text[i+3], fmt.Sprintf("%16s  ", want)) {
			t.Errorf(
				"want %s in row %d; got %s in JSON,\n%s in CSV and\n%s",
				want,
				i,
				stored.Rows[i].InputShapes,
				csv[i+1],
				text[i+3],
			)
		}
	}
	if text := written(
		t,
		tableByShape(t, healthy).WriteText,
		-1,
	); text != written(
		t,
		tableOf(t, healthy).WriteText,
		-1,
	) {
		t.Errorf("without shapes in the trace, the text should be the plain one:\n%s", text)
	}
	wantFinding(t, tableByShape(t, "[]"), "empty")
}

// wantShapedRows compares a table with PyTorch's rows, which are JSON values one after the other.
func wantShapedRows(t *testing.T, table *formats.Table, answers string) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(answers))
	for rows := 0; ; rows++ {
		var want formats.Row
		err := decoder.Decode(&want)
		if errors.Is(err, io.EOF) && rows == len(table.Rows) {
			return
		}
		if err != nil {
			t.Fatalf("got %d rows; after %d answers: %v", len(table.Rows), rows, err)
		}
		if !slices.ContainsFunc(
			table.Rows,
			func(got formats.Row) bool { return got.InputShapes == want.InputShapes && sameRow(got, want) },
		) {
			t.Errorf("no row like %+v", want)
		}
	}
}

func TestRealTablesByShape(t *testing.T) {
	if raceDetector {
		t.Skip("too slow under the race detector")
	}
	paths, _ := filepath.Glob(filepath.Join(corpus(t, "shapes"), "*.rows.jsonl"))
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".rows.jsonl")
		t.Run(name, func(t *testing.T) {
			wantShapedRows(
				t,
				tableByShape(t, contentOf(t, filepath.Join(corpus(t, "traces"), name+".json.gz"))),
				contentOf(t, path),
			)
		})
	}
}

func TestTableByShapeIsPyTorchsOwn(t *testing.T) {
	if testing.Short() {
		t.Skip("PyTorch is slow to start")
	}
	t.Parallel()
	python, dir := testbed.Tool(t, "python3"), t.TempDir()
	if out, err := exec.CommandContext(
		t.Context(),
		python,
		"testdata/shapes.py",
		dir,
	).CombinedOutput(); strings.Contains(
		string(out),
		"No module named 'torch'",
	) {
		testbed.Missing(t, "PyTorch")
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	table := tableByShape(t, contentOf(t, filepath.Join(dir, "trace.json")))
	wantCodes(t, table)
	wantShapedRows(t, table, contentOf(t, filepath.Join(dir, "rows.jsonl")))

	// PyTorch adds floats, so the last digit of a time may differ. The names, calls and shapes at the ends of each line may not.
	ends := func(text string) (lines []string) {
		all := strings.Split(strings.TrimRight(text, "\n"), "\n")
		names, calls := strings.Index(all[0], " "), strings.Index(all[1], "# of Calls")
		for _, line := range all[:len(all)-1] {
			lines = append(lines, line[:names]+line[calls:])
		}
		return slices.Sorted(slices.Values(lines))
	}
	if got, want := written(
		t,
		table.WriteText,
		-1,
	), contentOf(
		t,
		filepath.Join(dir, "table.txt"),
	); !slices.Equal(
		ends(got),
		ends(want),
	) {
		t.Errorf("got\n%s\nPyTorch printed\n%s", got, want)
	}
}

func TestEventRowsDoNotDependOnWhichThreadIsMetFirst(t *testing.T) {
	// The launch gives the second thread the lower number, as a scan on two cores may do by chance.
	first, second := event("cpu_op", "first", 1, 1, 0, 1, ""), event("cpu_op", "second", 1, 2, 0, 1, "")
	launch := event("cuda_runtime", "cudaGetDevice", 1, 2, 5, 1, "")
	var names []string
	for row := range readNamed(t, "", kineto(launch, first, second), formats.Options{}).EventRows("", summary.Rules{}) {
		names = append(names, row.Name)
	}
	if got, want := strings.Join(names, " "), "first second cudaGetDevice"; got != want {
		t.Errorf("the rows are %s, want %s", got, want)
	}
}
