package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
)

func TestMain(m *testing.M) {
	if code, ok := playRole(os.Args[1:]); ok {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func repeated(t *testing.T, s *seed, copies int64, damaged bool) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := s.repeat(&out, copies, damaged); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func tableOf(t *testing.T, trace []byte) *formats.Table {
	return must(formats.Read(t.Context(), "", bytes.NewReader(trace), formats.Options{})).Table
}

func TestRepeatMultipliesEveryRow(t *testing.T) {
	text, totals := synth.Bytes(synth.Options{WorldSize: 2})
	s, rows := must(parseSeed(text)), tableOf(t, text).Rows
	if !bytes.Equal(repeated(t, s, 1, false), text) {
		t.Error("one copy is not the seed")
	}
	for name, variant := range map[string]*seed{"clean": s, "damaged": s, "indented": must(s.reformatted(false)), "one line": must(s.reformatted(true))} {
		trace := repeated(t, variant, 3, name == "damaged")
		table := tableOf(t, trace)
		if err := checkMultiple(table.Rows, rows, 3); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if known := variant.totals(3); known.device.ns != 3*totals.SelfDevice || *table.SelfDevice != known.device.ns {
			t.Errorf(
				"%s: it claims %v, the table has %d ns, and the seed %d",
				name,
				known.device,
				*table.SelfDevice,
				totals.SelfDevice,
			)
		}
		if name == "damaged" {
			found := 0
			for _, damage := range damages {
				found += bytes.Count(trace, []byte(damage))
			}
			if kernels := bytes.Count(
				trace,
				[]byte(`"cat": "kernel"`),
			); found != kernels || kernels == 0 ||
				json.Valid(trace) {
				t.Errorf("%d of %d kernels are damaged", found, kernels)
			}
			continue
		}
		if got := must(parseSeed(trace)).totals(1); got != variant.totals(3) || len(table.Findings) > 0 {
			t.Errorf("%s: it holds %+v and claims %+v, with findings %v", name, got, variant.totals(3), table.Findings)
		}
		if lines := bytes.Count(trace, []byte("\n")); (lines == 0) != (name == "one line") {
			t.Errorf("%s has %d lines", name, lines)
		}
	}
}

func TestRepeatKeepsTheOrderOfALongProfile(t *testing.T) {
	s := must(parseSeed([]byte(`{"traceEvents":[{"ph":"M","ts":5},` +
		`{"ph":"X","cat":"cpu_op","ts":10.5,"dur":20,"args":{"External id":7,"Sequence number":3}},` +
		`{"ph":"X","cat":"kernel","ts":40,"dur":1,"args":{"External id":0,"correlation":2}}],"id":1}`)))
	want := `{"traceEvents":[{"ph":"M","ts":5},` +
		`{"ph":"X","cat":"cpu_op","ts":10.5,"dur":20,"args":{"External id":7,"Sequence number":3}},` +
		`{"ph":"X","cat":"cpu_op","ts":1041.5,"dur":20,"args":{"External id":14,"Sequence number":3}},` +
		`{"ph":"X","cat":"kernel","ts":40,"dur":1,"args":{"External id":0,"correlation":2}},` +
		`{"ph":"X","cat":"kernel","ts":1071,"dur":1,"args":{"External id":0,"correlation":9}}],"id":1}`
	if got := string(repeated(t, s, 2, false)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSeedsThatCannotBeRepeated(t *testing.T) {
	for text, want := range map[string]string{`{"traceEvents":[{"dur":1,5}]}`: "valid JSON", `{"traceEvents":[]}`: "no timed events", `[1]`: "no timed events"} {
		if _, err := parseSeed([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWrongAnswersAreCaught(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "answer")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	rows := []formats.Row{{Name: "aten::mm", Calls: 2, CPU: 10}}
	in := &input{totals: totals{device: kernelSum{1, 5}}, checkRows: func([]formats.Row) error { return nil }}
	must(io.WriteString(&in.content, "trace"))
	copies := &copyChecker{in: in}
	stored := func(text string) error { _, err := copies.check(file(text)); return err }
	pytorch := func(report string) error {
		var d dump
		return cmp.Or(json.Unmarshal([]byte(report), &d), d.checkRows(rows))
	}
	for name, c := range map[string]struct{ right, wrong error }{
		"numbers": {checkNumbers(file("1 5\n"), 1, 5), checkNumbers(file("1 6\n"), 1, 5)},
		"copy":    {stored("trace"), stored("tracE")},
		"rows":    {checkMultiple(rows, rows, 1), checkMultiple(rows, rows, 2)},
		"no rows": {checkMultiple(nil, nil, 1), checkMultiple(nil, rows, 1)},
		"total": {
			in.checkTable(file(`{"self_device_ns": 5, "rows": [{"on_device": true, "calls": 1}]}`)),
			in.checkTable(file(`{"self_device_ns": 4, "rows": [{"on_device": true, "calls": 1}]}`)),
		},
		"pytorch": {pytorch(`{"operators": {"aten::mm": {"calls": 2, "ns": 11}}}`), pytorch(`{"operators": {"aten::mm": {"calls": 2, "ns": 20}}}`)},
	} {
		if c.right != nil || c.wrong == nil {
			t.Errorf("%s: the right answer gives %v, and the wrong one %v", name, c.right, c.wrong)
		}
	}
}

func TestClaims(t *testing.T) {
	runs := func(name string, seconds ...time.Duration) *command {
		e := &command{name: name}
		for _, s := range seconds {
			e.runs = append(e.runs, usage{Wall: s * time.Second, RSS: int64(s) * 100e6})
		}
		return e
	}
	ours, peer := runs("ours", 2, 4, 1), runs("peer", 5, 6, 4)
	for want, c := range map[string]claim{
		"speed ours peer 2.500 1.50 to 4.00 ≥ 2 met":     {speed, ours, peer, atLeast(2)},
		"time peer ours 2.500 1.50 to 4.00 ≤ 1.3 MISSED": {wallTime, peer, ours, atMost(1.3)},
		"speed ours once 5.000 2.50 to 10.00":            {speed, ours, runs("once", 10), target{}},
		"peak RSS ours 400 MB ≤ 300 MISSED":              {memory, ours, nil, atMost(300)},
		"speed ours pigz skipped: pigz is not installed": {speed, ours, (&command{name: "pigz", h: &harness{}}).needs("pigz"), atLeast(2)},
		"speed broken peer FAILED: broken":               {speed, &command{name: "broken", err: io.EOF}, peer, atLeast(2)},
	} {
		if got := strings.Join(strings.Fields(strings.Join(c.row(), " ")), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOutputsThatDifferAreNamed(t *testing.T) {
	job := func(files map[string]string) *command {
		dest := t.TempDir()
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dest, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return &command{outputs: []map[string]fingerprint{must(fingerprintOutputs(dest))}}
	}
	unlimited := job(map[string]string{"manifest.json": "1 s", "a": "x", "b": "y", "c": "z"})
	same := job(map[string]string{"manifest.json": "2 s", "a": "x", "b": "y", "c": "z"})
	if err := (sameOutputs{same, unlimited}).check(); err != nil {
		t.Errorf("with only another manifest: %v", err)
	}
	err := sameOutputs{job(map[string]string{"a": "x", "b": "Y", "d": "z"}), unlimited}.check()
	if err == nil || !strings.Contains(err.Error(), `["b" "c" "d"]`) {
		t.Errorf("with a changed, a missing and an added file: %v", err)
	}
}

func TestPeakMemoryIsTheProgramsOwn(t *testing.T) {
	const held = 256 << 20
	ballast := bytes.Repeat([]byte{1}, held)
	h, out := &harness{self: must(os.Executable())}, filepath.Join(t.TempDir(), "out")
	if u, err := h.launch(t.Context(), out, "true"); err != nil || u.RSS < 100<<10 || u.RSS > held/2 {
		t.Errorf("beside a parent of %d bytes, got %+v, %v", len(ballast), u, err)
	}
	if _, err := h.launch(
		t.Context(),
		out,
		"sh",
		"-c",
		"echo out of room >&2; exit 3",
	); err == nil ||
		!strings.Contains(err.Error(), "out of room exit status 3") {
		t.Errorf("a failure gives %v", err)
	}
}

func TestUsageErrors(t *testing.T) {
	for want, args := range map[string][]string{
		"no group": {"-groups", "jobs"}, "not a size": {"-size", "big"}, "1 or more": {"-runs", "0"}, "traces that exist": {filepath.Join(t.TempDir(), "absent.json")},
	} {
		var stderr strings.Builder
		if code := run(t.Context(), args, io.Discard, &stderr); code != 2 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q: exit %d, %s", args, code, &stderr)
		}
	}
}

// TestEveryGroup runs whichever peers are installed, and so checks their answers too.
func TestEveryGroup(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds aftertrace")
	}
	// Built with the test's own settings, it shares the test's build cache.
	scratch, keep, binary := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "aftertrace")
	if out, err := exec.CommandContext(
		t.Context(),
		"go",
		"build",
		"-o",
		binary,
		"../../cmd/aftertrace",
	).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var stdout, stderr strings.Builder
	args := []string{
		"-size",
		"3MB",
		"-scale",
		"2",
		"-runs",
		"1",
		"-torch-size",
		"1MB",
		"-scratch",
		scratch,
		"-keep",
		keep,
		"-binary",
		binary,
		"-earlier",
		binary,
	}
	if code := run(t.Context(), args, &stdout, &stderr); code != 0 {
		t.Fatalf("exit %d\n%s%s", code, &stdout, &stderr)
	}
	lines := strings.Split(regexp.MustCompile(`  +`).ReplaceAllString(stdout.String(), "|"), "\n")
	for _, claim := range []string{
		"speed|job|pigz -6", "gzip size|job|pigz -6", "speed|job|igzip -1", "peak RSS|job|", "speed|table|jsontext scan|",
		"speed|table, re-indented|", "speed|table, one line|", "time|table from .gz|our unzip alone|", "time|job, damaged|job|",
		"time|job, 2× the size|job|", "peak RSS|job, 2× the size|job|", "speed|job, 2 cores|job, 1 core|", "speed|job|PyTorch's gzip and table|",
		"speed|job from .gz|earlier job from .gz|", "speed|job from S3|earlier job from S3|",
		"peak RSS|job in 192MiB|", "outputs|job in 192MiB|job|same|",
	} {
		if !slices.ContainsFunc(lines, func(line string) bool {
			return strings.HasPrefix(line, "|"+claim) &&
				regexp.MustCompile(`\|(met|MISSED|skipped: .+)$`).MatchString(line)
		}) {
			t.Errorf("there is no verdict on %q in\n%s", claim, &stdout)
		}
	}
	if left := must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("it left %v behind", left)
	}
	stderr.Reset()
	if code := run(t.Context(), append(args, "-groups", "earlier,torch"), io.Discard, &stderr); code != 0 {
		t.Fatalf("with kept inputs, exit %d\n%s", code, &stderr)
	}
	if regexp.MustCompile("making python|PyTorch records").MatchString(stderr.String()) {
		t.Errorf("it made again what it had kept:\n%s", &stderr)
	}
}
