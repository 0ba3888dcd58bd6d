package chrome

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/aftertrace/aftertrace/formats/internal/excerpt"
	"github.com/aftertrace/aftertrace/formats/internal/read/chrome/stencil"
	"github.com/aftertrace/aftertrace/formats/internal/read/jsonscan/jsontest"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
)

func TestMain(m *testing.M) { jsontest.Main(m) }

// general is the reference: one core, no shapes, and a window that holds any sample.
var general = Options{noShapes: true, window: 32 << 10}

// A result is all that a caller can learn from Read.
type result struct {
	Records, Names, Tracks []string
	Details                []string
	Unread                 []trace.Unread
	Splice                 int64
	Format                 string
	Frames                 int
	Damage                 trace.Damage
	Err                    string
}

func spell(kind trace.Kind, name, pid, tid string, start, dur, id, correlation int64) string {
	return fmt.Sprintf("%d %q %q %q %d+%d %d %d", kind, name, pid, tid, start, dur, id, correlation)
}

func read(text string, opts Options) result { return readWithin(text, opts, trace.Limits{}) }

func readWithin(text string, opts Options, limits trace.Limits) result {
	t := trace.New(limits, nil)
	opts.File = io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
	var got result
	if err := Read(strings.NewReader(text), t, opts); err != nil {
		got.Err = err.Error()
		if !errors.Is(err, trace.ErrCut) {
			return got
		}
	}
	for _, list := range []*trace.List{&t.Operators, &t.Launches, &t.Device, &t.Memory} {
		for _, r := range list.All() {
			track := t.Tracks[r.Track()]
			got.Records = append(
				got.Records,
				spell(
					r.Kind(),
					t.Names[r.Name],
					track.Process,
					track.Thread,
					r.Start,
					r.Dur,
					r.ExternalID(),
					r.Correlation,
				),
			)
		}
	}
	got.Details, got.Unread, got.Splice = details(t), t.Unread(), t.Splice
	for _, track := range t.Tracks {
		got.Tracks = append(
			got.Tracks,
			fmt.Sprintf("%q", []string{track.Process, track.Thread, track.ProcessName, track.ThreadName}),
		)
	}
	slices.Sort(got.Tracks)
	got.Names, got.Format, got.Frames, got.Damage = slices.Sorted(slices.Values(t.Names)), t.Format, t.Frames, t.Damage
	return got
}

// details spells out what a trace holds beside the records of its table.
func details(t *trace.Trace) (all []string) {
	for ref := range t.Operators.All() {
		if in := t.InputsOf(ref); in.Shapes != "" {
			all = append(all, fmt.Sprintf("inputs %s %q", in.Shapes, in.Types))
		}
	}
	for ref := range t.Launches.All() {
		if name, ok := t.KernelOf(ref); ok {
			all = append(all, "launches "+t.Names[name])
		}
	}
	for _, r := range t.Modules.All() {
		all = append(all, fmt.Sprintf("module %s %d+%d", t.Names[r.Name], r.Start, r.Dur))
	}
	for _, list := range []*trace.List{&t.Operators, &t.Device} {
		for ref, r := range list.All() {
			if c := t.CollectiveOf(list, ref); c != nil {
				all = append(all, fmt.Sprintf("%s: %s %d of %d in %q",
					t.Names[r.Name], c.Name, c.Bytes, c.GroupSize, c.Group))
			}
		}
	}
	for ref, r := range t.Device.All() {
		if hint := t.HintOf(ref); hint != "" {
			all = append(all, "hint "+t.Names[r.Name]+": "+hint)
		}
		if node := t.NodeOf(ref); node.Module != 0 {
			all = append(all, fmt.Sprintf("node %d of %d in %s", node.Number, node.Graph, t.Names[node.Module-1]))
		} else if node != (trace.Node{}) {
			all = append(all, fmt.Sprintf("node %d of %d", node.Number, node.Graph))
		}
	}
	slices.Sort(all)
	return all
}

// decodePlainly returns the records of the first n events of a sample, by way of encoding/json.
func decodePlainly(t *rapid.T, s sample, n int) (records []string, frames int) {
	var doc struct{ TraceEvents []map[string]any }
	decoder := json.NewDecoder(strings.NewReader(s.text))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		t.Fatal(err)
	}
	scaled := func(v any, scale int64) int64 {
		exact, ok := new(big.Rat).SetString(fmt.Sprint(v))
		if !ok {
			return 0
		}
		return exact.Mul(exact, big.NewRat(scale, 1)).Num().Int64()
	}
	var lists [4][]string
	for _, e := range doc.TraceEvents[:n] {
		args := e["args"].(map[string]any)
		dur, id, correlation := scaled(e["dur"], 1000), scaled(args["External id"], 1), scaled(args["correlation"], 1)
		add := func(list int, kind trace.Kind, dur, id, correlation int64) {
			lists[list] = append(
				lists[list],
				spell(
					kind,
					e["name"].(string),
					fmt.Sprint(e["pid"]),
					fmt.Sprint(e["tid"]),
					scaled(e["ts"], 1000),
					dur,
					id,
					correlation,
				),
			)
		}
		switch e["cat"] {
		case "cpu_op":
			add(0, trace.Operator, dur, id, 0)
		case "user_annotation":
			add(0, trace.Annotation, dur, id, 0)
		case "cuda_runtime":
			add(1, trace.Launch, dur, id, correlation)
		case "kernel":
			add(2, trace.Kernel, dur, id, correlation)
		case "gpu_memcpy":
			add(2, trace.Copy, dur, id, correlation)
		case "cpu_instant_event":
			add(3, trace.HostMemory, 0, scaled(args["Bytes"], 1), 0)
		case "python_function":
			frames++
		}
	}
	return slices.Concat(lists[:]...), frames
}

func TestValidTraceReadsAsWithAPlainDecoder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, opts := drawSample(t), drawOptions(t)
		got := read(s.text, opts)
		want, frames := decodePlainly(t, s, len(s.ends))
		if got.Err != "" || got.Damage.Kind != "" || got.Frames != frames || !slices.Equal(got.Records, want) {
			t.Fatalf("%s\ngot  %+v\nwant %v and %d frames", s.text, got, want, frames)
		}
		checkPaths(t, s.text, opts)
	})
}

func slim(text string, opts Options) (string, error) {
	filter, _ := excerpt.New("", 0, 0)
	s := &Slimmer{Filter: filter, opts: opts}
	if _, err := s.Survey(strings.NewReader(text), trace.New(trace.Limits{}, nil)); whole(err) != nil {
		return "", err
	}
	var out bytes.Buffer
	err := s.Copy(&out, strings.NewReader(text))
	return out.String(), err
}

// checkPaths holds for any input: no option changes a result, and the slim copy is valid and reads the same.
func checkPaths(t rapid.TB, text string, opts Options) {
	t.Helper()
	want := read(text, general)
	if got := read(text, opts); !reflect.DeepEqual(got, want) {
		t.Fatalf("%q\nwith %+v\ngot  %+v\nwant %+v", text, opts, got, want)
	}
	copied, err := slim(text, opts)
	if readable := want.Err == "" || want.Err == trace.ErrCut.Error(); !readable {
		if err == nil || err.Error() != want.Err {
			t.Fatalf("%q: slim gives %v, want %s", text, err, want.Err)
		}
		return
	}
	if err != nil || !jsontext.Value(copied).IsValid() {
		t.Fatalf("%q: the slim copy is not valid (%v): %s", text, err, copied)
	}
	if plain, _ := slim(text, general); copied != plain {
		t.Fatalf("%q: the slim copy is\n%s\nbut without shapes\n%s", text, copied, plain)
	}
	if got := read(
		copied,
		general,
	); got.Err != "" || got.Damage.Kind != "" || got.Frames > 0 ||
		!slices.Equal(got.Records, want.Records) {
		t.Fatalf("%q: the slim copy\n%s\ngives %+v\nwant  %+v", text, copied, got, want)
	}
}

func TestDamagedTraceReadsTheSameOnEveryPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t)
		for range 4 {
			checkPaths(t, jsontest.Damage(t, s.text), drawOptions(t))
		}
	})
}

func TestCutTraceCountsItsWholeEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, opts := drawSample(t), drawOptions(t)
		end := rapid.SampledFrom(s.ends).Draw(t, "end")
		for _, cut := range []int{end - 1, end, end + 1, len(s.text) - 1, int(rapid.Uint32().Draw(t, "cut") * 2654435761 % uint32(len(s.text)))} {
			n, _ := slices.BinarySearch(s.ends, cut+1)
			want, frames := decodePlainly(t, s, n)
			if got := read(
				s.text[:cut],
				opts,
			); got.Err != trace.ErrCut.Error() || got.Damage.Kind != "" || got.Frames != frames ||
				!slices.Equal(got.Records, want) {
				t.Fatalf("%s\ngot  %+v\nwant %v and %d frames", s.text[:cut], got, want, frames)
			}
		}
	})
}

func TestCutAtEveryByte(t *testing.T) {
	for _, damaged := range []bool{false, true} {
		data, _ := synth.Bytes(synth.Options{Steps: 1, Layers: 1, NoFrames: true, Damaged: damaged})
		text, opts := string(data), Options{window: 4096}
		all := read(text, opts).Records
		for cut := range len(text) {
			got := read(text[:cut], opts)
			partial := slices.ContainsFunc(got.Records, func(r string) bool { return !slices.Contains(all, r) })
			if want := strings.Count(
				text[:cut],
				"}\n  }",
			); got.Err != trace.ErrCut.Error() || partial ||
				len(got.Records) != want {
				t.Fatalf("cut at %d: got %+v, want %d whole events", cut, got, want)
			}
		}
		if whole, cut := Check(
			bytes.NewReader(data),
			trace.Limits{},
		), Check(
			bytes.NewReader(data[:len(data)-1]),
			trace.Limits{},
		); whole != nil ||
			!errors.Is(cut, trace.ErrCut) {
			t.Errorf("Check gives %v for the whole trace, and %v for a cut one", whole, cut)
		}
	}
}

func TestShapesMatchNearlyEveryEvent(t *testing.T) {
	data, _ := synth.Bytes(synth.Options{Steps: 40})
	var indented, compact bytes.Buffer
	if err := errors.Join(json.Indent(&indented, data, "", "\t"), json.Compact(&compact, data)); err != nil {
		t.Fatal(err)
	}
	for layout, text := range map[string][]byte{"as written": data, "indented": indented.Bytes(), "on one line": compact.Bytes()} {
		p := Options{}.newParser(bytes.NewReader(text), trace.Limits{})
		events, parsed := 0, 0
		err := p.visit(func() error {
			events++
			if !p.matched() {
				parsed++
			}
			return nil
		})
		if err != nil || events < 1000 || parsed > 20 {
			t.Errorf("%s: %d of %d events needed the parser (%v)", layout, parsed, events, err)
		}
	}
}

func TestNoAllocationPerEvent(t *testing.T) {
	allocations := func(steps int) float64 {
		data, _ := synth.Bytes(synth.Options{Steps: steps, Damaged: true})
		return testing.AllocsPerRun(1, func() {
			if err := Read(bytes.NewReader(data), trace.New(trace.Limits{}, nil), Options{}); err != nil {
				t.Fatal(err)
			}
		})
	}
	if few, many := allocations(10), allocations(200); many > few+50 {
		t.Errorf("%v allocations for 10 steps, but %v for 200", few, many)
	}
}

func TestManyNamesAndThreadsKeepTheirIdentity(t *testing.T) {
	var events, want []string
	for i := range 3 << recentBits {
		// The names differ only where the first cache does not look.
		name, tid := fmt.Sprintf("%04d%s", i%(2<<recentBits), strings.Repeat("x", 40)), fmt.Sprint(i%1500)
		events = append(
			events,
			fmt.Sprintf(`{"ph":"X","cat":"cpu_op","name":%q,"pid":1,"tid":%s,"ts":0,"dur":0}`, name, tid),
		)
		want = append(want, spell(trace.Operator, name, "1", tid, 0, 0, 0, 0))
	}
	if got := read("["+strings.Join(events, ",")+"]", Options{}); !slices.Equal(got.Records, want) {
		t.Error("some event has another's name or thread")
	}
}

func FuzzRead(f *testing.F) {
	const kernel = `{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":10.5,"dur":2,"args":{"External id":1,"correlation":3,"grid":[1,2]}}`
	for _, events := range []string{
		kernel,
		strings.Replace(kernel, `"k"`, `"a", "b": "c"d"`, 1) + "," + strings.Replace(kernel, "10.5", "10,5", 1),
		`{"ph":"X","cat":"cpu_op","name":"o\u0070","pid":"[1] 2","tid":2,"ts":"1","dur":nan,"args":{"e":` + decoy + `}}`,
		`{"name":"b","ph":"B","ts":1},{"ph":"E","ts":2},{"ph":"X","name":"$f","pid":1,"ts":1,"dur":1},{"ph":"M","pid":1,"name":"process_name","args":{"name":"/host:CPU"}}`,
		`{"ph":"X","name":"a"},{"ph":"X","name":"a"},{"ph":"X","name":"a"}, {"b","pid":1,"ts":1,"dur":1},{"dur":2,"name":"a"},","ph":"X","ts":3}`,
		`{"ph":"i","name":"[memory]","ts":1,"args":{"Bytes":-8,"Device Type":1}},{"ph":"X","cat":"gpu_user_annotation","ts":1.5,"dur":3},{}`,
	} {
		f.Add(
			`{"schemaVersion":1,"traceEvents":[`+events+","+events+","+events+`],"traceName":"t"}`,
			uint16(300),
			uint8(90),
		)
		f.Add("["+events+",\n"+events+"]", uint16(5), uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, window uint16, segment uint8) {
		checkPaths(t, text, Options{Cores: 1 + int(segment%2), window: 1 + int(window), segment: 20 + 2*int(segment)})
	})
}

// Stencils are learnt only from events that come again and again, so this repeats a sample's with other digits, and some other bytes.
func TestRepeatedEventsReadTheSameOnEveryPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t)
		if len(s.ends) < 2 {
			t.Skip("no event is followed by another")
		}
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		events, changeOneIn := s.text[s.ends[0]:s.ends[len(s.ends)-1]], rapid.SampledFrom(
			[]int{3, 30, 300},
		).Draw(t, "rarity")
		copies := []byte(strings.Repeat(events, 12))
		for i := 4 * len(events); i < len(copies); i++ {
			if isDigit(copies[i]) && rng.IntN(changeOneIn) == 0 {
				copies[i] = "0123456789"[rng.IntN(10)]
			} else if rng.IntN(30*changeOneIn) == 0 {
				copies[i] = "/:a0\xb0\xb1"[rng.IntN(6)] // the neighbours of the digits, and a stencil's own marks
			}
		}
		opts := Options{Cores: rapid.IntRange(1, 2).Draw(t, "cores"), window: 8192, segment: len(copies)/2 + 1}
		checkPaths(t, s.text[:s.ends[0]]+string(copies)+s.text[s.ends[len(s.ends)-1]:], opts)
	})
}

// Each byte of an event is changed in turn, after the event has come often enough to get its stencil.
func TestStencilsMissNoChange(t *testing.T) {
	for _, event := range []string{
		`{"ph":"X","cat":"kernel","name":"gemm_128","pid":10,"tid":7,"ts":3712195495519689.047,"dur":10.5,"args":{"External id":123456789,"correlation":70,"x":1e-05}}`,
		`{"ph":"X","cat":"cpu_op","name":"a\u0031","pid":1,"tid":"2","ts":"100.25","dur":0,"args":{"External id":1,"Input Dims":[[10,2]],"Input type":["c10"]}}`,
		`{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":1,"dur":2,"args":{"graph id":2,"graph node id":8589934593,"module_fqn":"layers.10"}}`,
		`{"ph":"X","cat":"python_function","name":"nn.Module- f_10","pid":1,"tid":1,"ts":10,"dur":20}`,
		`{"ph":"f","id":10,"pid":0,"tid":7,"ts":1.5,"cat":"ac2g","name":"ac2g"}`,
	} {
		before := "[" + strings.Repeat(event+",\n", 6)
		for i := range event {
			for _, c := range []byte{'0', '9', ':', event[i] ^ 0x80} {
				changed := event[:i] + string([]byte{c}) + event[i+1:]
				text := before + changed + ",\n" + event + "]"
				if got, want := read(text, Options{window: 4096}), read(text, general); !reflect.DeepEqual(got, want) {
					t.Fatalf("%s\ngot  %+v\nwant %+v", changed, got, want)
				}
			}
		}
	}
}

func TestStencilsFitNearlyEveryEvent(t *testing.T) {
	if stencil.New(2, 1) == nil {
		t.Skip("this processor cannot use stencils")
	}
	data, _ := synth.Bytes(synth.Options{Steps: 400})
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		t.Fatal(err)
	}
	for layout, text := range map[string][]byte{"as written": data, "on one line": compact.Bytes()} {
		c := newCollector(
			Options{}.newParser(bytes.NewReader(text), trace.Limits{}),
			&reading{trace: trace.New(trace.Limits{}, nil)},
		)
		c.runAhead = c.collectRepeats
		others := 0
		err := c.visit(func() error {
			others++
			return c.collect()
		})
		if events := c.part.Len() + c.part.Frames; err != nil || others > events/20 {
			t.Errorf("%s: %d of %d events fitted no stencil (%v)", layout, others, events, err)
		}
	}
}

// With little memory the table of stencils fills up and starts again, many times.
func TestFullStencilTableStartsAgain(t *testing.T) {
	var events []string
	for i := range 6000 {
		name := strings.Repeat("x", 100) + strings.Repeat("ab", i/4%300) + "cde"[:i/1200%3]
		events = append(
			events,
			fmt.Sprintf(`{"ph":"X","cat":"cpu_op","name":%q,"pid":1,"tid":1,"ts":%d,"dur":1}`, name, 1000+i),
		)
	}
	text := "[" + strings.Join(events, ",") + "]"
	if got := readWithin(text, Options{}, trace.Limits{Memory: 8 << 20}); !reflect.DeepEqual(got, read(text, general)) {
		t.Errorf("the records differ from the parser's; the error is %q", got.Err)
	}
}

func TestDetails(t *testing.T) {
	event := func(cat, name, args string) string {
		return fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":1,"tid":1,"ts":1,"dur":2,"args":{%s}},`, cat, name, args)
	}
	const allReduce = `"Collective name":"allreduce","In msg nelems":10,"Out msg nelems":20,"dtype":"BFloat16","Group size":8,"Process Group Name":"0"`
	for event, want := range map[string]string{
		event("cpu_op", "a", `"Input Dims":[[2,3], [], [[4],[5]]],"Input type":["float","Scalar","TensorList"]`): `inputs [[2, 3], [], []] ["float" "Scalar" "TensorList"]`,
		event("cpu_op", "a", `"Input Dims":[]`):                "",
		event("cpu_op", "a", `"Input Dims":"2,3"`):             "",
		event("cuda_runtime", "launch", `"kernel":"_Z4gemmv"`): "launches gemm()",
		event("python_function", "nn.Module: Conv2d_12", ""):   "module Conv2d 1000+2000",
		event("python_function", "nn.Module: Net_v2_0", ""):    "module Net_v2 1000+2000",
		event("python_function", "module.py(1): forward", ""):  "",
		event("cpu_op", "record_param_comms", allReduce):       `record_param_comms: allreduce 20 of 8 in "0"`,
		event("kernel", "nccl", allReduce+`,"Seq":7`):          `nccl: allreduce 20 of 8 in "0"`,
	} {
		const copies = 8 // for the parser, a shape and a stencil
		got := read("["+strings.Repeat(event, copies)+"{}]", Options{}).Details
		if want == "" && got != nil || want != "" && !slices.Equal(got, slices.Repeat([]string{want}, copies)) {
			t.Errorf("%s: got %q, want %q", event, got, want)
		}
	}
}

func TestEachOpKeepsItsOwnHint(t *testing.T) {
	op := func(name, hint string, dur int) string {
		return fmt.Sprintf(
			`{"ph":"X","name":%q,"pid":1,"tid":1,"ts":1,"dur":%d,"args":{"hlo_category":%q}},`,
			name,
			dur,
			hint,
		)
	}
	got := read(
		"["+op(
			"fusion.1",
			"loop fusion",
			5,
		)+op(
			"fusion.1",
			"convolution fusion",
			3,
		)+op(
			"fusion.1",
			"convolution fusion",
			3,
		)+op(
			"psum",
			"all-reduce",
			1,
		)+
			`{"ph":"M","name":"process_name","pid":1,"args":{"name":"/device:TPU:0"}},{"ph":"M","name":"thread_name","pid":1,"tid":1,"args":{"name":"XLA Ops"}}]`,
		Options{},
	)
	if want := []string{
		"hint fusion.1: convolution fusion",
		"hint fusion.1: convolution fusion",
		"hint fusion.1: loop fusion",
		"hint psum: all-reduce",
	}; !slices.Equal(
		got.Details,
		want,
	) {
		t.Errorf("got %q, want %q", got.Details, want)
	}
}
