package catalogue_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/display"
	"github.com/aftertrace/aftertrace/internal/runs"
	"github.com/aftertrace/aftertrace/internal/runs/catalogue"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/internal/testkit/realtraces"
	"github.com/aftertrace/aftertrace/internal/testkit/sketch"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
)

// dumpRanks moves to a new folder, and writes ranks with many long names to src in it.
func dumpRanks(t *testing.T, ranks int) {
	t.Chdir(t.TempDir())
	var events []byte
	for i := range 100 {
		events = fmt.Appendf(events, "%s,", sketch.Kernel(fmt.Sprintf("kernel_%0400d", i), 10*i, 5, i+1))
	}
	for rank := range ranks {
		write(t, fmt.Sprintf("src/rank%d.json", rank), fmt.Appendf(
			nil,
			`{"schemaVersion": 1, "distributedInfo": {"rank": %d, "world_size": %d}, "traceEvents": [%s]}`,
			rank,
			ranks,
			events[:len(events)-1],
		))
	}
}

func liveMemory() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestALoadedRunKeepsNoRanksLongLists(t *testing.T) {
	const ranks, names = 100, 100 * 400
	dumpRanks(t, ranks)
	before := liveMemory()
	got := look(t, catalogue.Loader{}, "src")
	held := liveMemory() - before
	runtime.KeepAlive(got)
	if held > ranks*names/2 {
		t.Errorf("%d bytes are held, so the ranks do not share their %d bytes of names", held, names)
	}
}

func TestARefusalNamesALimitThatDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("this stores and loads 200 ranks")
	}
	const ranks = 200
	dumpRanks(t, ranks)
	for _, s := range wholeSummaries(t, "src") {
		var stored bytes.Buffer
		must(t, display.WriteJSON(&stored, s))
		write(t, "dest/"+layout.Side(path.Base(s.Name))+"/summary.json", stored.Bytes())
	}
	within := func(limit int64) catalogue.Loader {
		return catalogue.Loader{Options: formats.Options{Cores: 1, Limits: formats.Limits{Memory: limit}}}
	}
	forOneTrace := int64(256 << 10)
	for {
		result, err := run(t, within(forOneTrace), "src/rank0.json")
		if err == nil && result.loaded[0].Ranks[0].Measured {
			break
		}
		forOneTrace += 256 << 10
	}
	for source, limit := range map[string]int64{"src": forOneTrace + forOneTrace/8, "dest": 512 << 10} {
		t.Run(source, func(t *testing.T) {
			_, err := run(t, within(limit), source)
			short, ok := errors.AsType[*catalogue.MemoryError](err)
			if !ok || short.Traces != ranks {
				t.Fatalf("got %v, want a refusal for all traces", err)
			}
			result, err := run(t, within(short.Need), source)
			must(t, err)
			if measured := result.loaded[0].Measured(); len(measured) != ranks {
				t.Errorf("got %d ranks with numbers", len(measured))
			}
		})
	}
}

// wholeSummaries reads the traces below a folder without a loader.
func wholeSummaries(t *testing.T, dir string) (all []*summary.Summary) {
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(name)
		must(t, err)
		profile, err := formats.Read(t.Context(), name, bytes.NewReader(data), formats.Options{})
		must(t, err)
		all = append(all, profile.Summary(name, summary.Rules{}))
		return nil
	}))
	return all
}

func TestLoadingChangesNoNumber(t *testing.T) {
	t.Chdir(t.TempDir())
	for rank := range 5 {
		trace, _ := synth.Bytes(synth.Options{Seed: uint64(rank), Rank: rank, WorldSize: 5, Steps: 4 + rank})
		write(t, fmt.Sprintf("src/ranks/rank%d.json", rank), trace)
	}
	if realtraces.Present() && !testing.Short() {
		for _, name := range []string{"start-skew", "sglang-graph", "sglang-capture"} {
			must(t, os.CopyFS("src/"+name, os.DirFS(realtraces.Path(t, "runs/"+name))))
		}
		for rank := range 2 {
			clone(
				t,
				realtraces.Path(t, fmt.Sprintf("traces/ranks-%d.json.gz", rank)),
				fmt.Sprintf("src/real/rank%d.json.gz", rank),
			)
		}
		// This gives the run with graphs a second rank.
		must(
			t,
			os.Rename("src/sglang-graph/sglang_Qwen3-8B_decode.json.gz", "src/sglang-graph/1-TP-0-DP-0.trace.json.gz"),
		)
		clone(t, "src/sglang-graph/1-TP-0-DP-0.trace.json.gz", "src/sglang-graph/1-TP-0-DP-1.trace.json.gz")
	}
	result, err := run(t, catalogue.Loader{}, "src")
	must(t, err)
	want := runs.Group(wholeSummaries(t, "src"))
	if len(result.loaded) != len(want) {
		t.Fatalf("got %d runs, want %d", len(result.loaded), len(want))
	}
	for i, r := range result.loaded {
		var got, whole bytes.Buffer
		must(t, errors.Join(display.WriteJSON(&got, r), display.WriteJSON(&whole, want[i])))
		if got.String() != whole.String() {
			gotLines, wantLines := strings.Split(got.String(), "\n"), strings.Split(whole.String(), "\n")
			n := 0
			for gotLines[n] == wantLines[n] {
				n++
			}
			t.Errorf("%s: line %d is %s, and from whole summaries %s", r.Name, n+1, gotLines[n], wantLines[n])
		}
	}
}
