package stages

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
	"github.com/aftertrace/aftertrace/pipeline"
)

// withSmallShare returns the table stage with a first share that is too small for largeTrace. It
// counts its runs.
func withSmallShare(scratch string, runs *int) pipeline.Stage {
	table := Table(TableOptions{Read: formats.Options{Scratch: scratch}})
	table.Memory = func([]pipeline.File) int64 { return 5 << 20 }
	tabulate := table.Run
	table.Run = func(ctx context.Context, job *pipeline.Job) error {
		*runs++
		return tabulate(ctx, job)
	}
	return table
}

func largeTrace() []byte {
	data, _ := synth.Bytes(synth.Options{Steps: 400, Layers: 32, NoFrames: true, WorldSize: 2})
	return data
}

func TestATraceThatOutgrowsItsShareIsParsedOnce(t *testing.T) {
	data := largeTrace()
	summaries := map[string]bool{}
	for name, c := range map[string]struct {
		memory  int64
		scratch string
	}{
		"with no limit":   {0, "/missing"},
		"the share grows": {1 << 30, "/missing"},
		"it spills":       {6 << 20, t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) {
			runs := 0
			r, in := newRunner(t, pipeline.Config{
				Memory: c.memory, Upload: asksForNoMemory(Upload()),
				Stages: []pipeline.Stage{withSmallShare(c.scratch, &runs)},
			})
			result, err := r.Run(t.Context(), pipeline.Event{Source: testbed.WriteFile(t, in, "a.json", data)})
			testbed.Must(t, err)
			if runs != 1 || result.Manifest.Status != pipeline.Done {
				t.Errorf("the table ran %d times, and the findings are %v", runs, result.Manifest.Findings)
			}
			for _, output := range result.Manifest.Outputs() {
				if strings.HasSuffix(output.Path, "summary.json") {
					summaries[output.SHA256] = true
				}
			}
		})
	}
	if len(summaries) != 1 {
		t.Errorf("there are %d different summaries", len(summaries))
	}
}

func asksForNoMemory(stage pipeline.Stage) pipeline.Stage {
	stage.Memory = nil
	return stage
}

func TestAFullScratchDiskLosesNothing(t *testing.T) {
	disk, err := testbed.MountSmallDisk(t)
	if err != nil {
		t.Skip(err)
	}
	in, out, data := t.TempDir(), t.TempDir(), largeTrace()
	event := pipeline.Event{Source: testbed.WriteFile(t, in, "a.json", data)}
	runWith := func(scratch string) (pipeline.Result, error) {
		r, err := pipeline.NewRunner(t.Context(), pipeline.Config{
			Dest: out, Roots: []string{in}, Memory: 6 << 20, DeleteSource: true,
			Upload: asksForNoMemory(Upload()), Stages: []pipeline.Stage{withSmallShare(scratch, new(0))},
		})
		testbed.Must(t, err)
		defer r.Close()
		return r.Run(t.Context(), event)
	}

	_, err = runWith(disk.Dir)
	if err == nil || !strings.Contains(err.Error(), disk.Dir+" is full") || errors.Is(err, pipeline.ErrPermanent) {
		t.Fatalf("got %v, want a transient error that names the full folder", err)
	}
	if testbed.ReadTree(t, out)["a.json"] != string(data) || testbed.ReadTree(t, in)["a.json"] != string(data) {
		t.Fatal("the trace was not stored, or its source was not kept")
	}
	result, err := runWith(t.TempDir())
	testbed.Must(t, err)
	if result.Manifest.Status != pipeline.Done {
		t.Errorf("with room in the scratch folder, the trace is %s", result.Manifest.Status)
	}
}

func TestAStageKeepsItsOwnLimitIfTheRunnerHasNone(t *testing.T) {
	table := Table(TableOptions{Read: formats.Options{Limits: formats.Limits{Memory: 1 << 20}}})
	m, _ := run(t, "a.json", largeTrace(), 0, table)
	if m.Stages["table"].Settings["exceeded"] != "Memory" {
		t.Errorf("the findings are %v", m.Findings)
	}
}

func TestATraceThatFitsInAllMemoryNeedsNoScratchFolder(t *testing.T) {
	greedy := Upload()
	greedy.Memory = func([]pipeline.File) int64 { return 59 << 20 }
	runs := 0
	r, in := newRunner(t, pipeline.Config{
		Memory: 64 << 20, Upload: greedy, Stages: []pipeline.Stage{withSmallShare("/missing", &runs)},
	})
	result, err := r.Run(t.Context(), pipeline.Event{Source: testbed.WriteFile(t, in, "a.json", largeTrace())})
	testbed.Must(t, err)
	if runs != 2 || result.Manifest.Status != pipeline.Done {
		t.Errorf("the table ran %d times, and the trace is %s", runs, result.Manifest.Status)
	}
}
