// This program uses the names that the release's docs/library.md added, as that page describes them.
// The program of format version 2 uses the others.
package library_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/pipeline"
	"github.com/aftertrace/aftertrace/stages"
)

const traces = "../../examples/traces"

func TestAStageOfYourOwn(t *testing.T) {
	read := formats.Options{Scratch: t.TempDir(), Limits: formats.Limits{Memory: 64 << 20}}
	rows := 0
	own := stages.WithProfile("own", read, func(_ context.Context, job *pipeline.Job, p *formats.Profile) error {
		if !job.GrowMemory(1 << 20) {
			t.Error("free memory was refused")
		}
		if _, ran := job.Earlier(); ran {
			t.Error("the first run has an earlier result")
		}
		for range p.EventRows(job.Key(), summary.Rules{}) {
			rows++
		}
		return nil
	})
	own.Scratch = func([]pipeline.File) int64 { return 1 << 20 }

	config := stages.Default(stages.Options{Table: stages.TableOptions{Read: read}})
	config.Dest, config.Roots, config.Memory, config.ShareOutputs = t.TempDir(), []string{traces}, 1<<30, true
	config.Stages = append(config.Stages, own)
	for i, stage := range config.Stages {
		if stage.Name == "events" {
			config.Stages[i] = stages.Events(stages.TableOptions{Read: read})
		}
	}
	runner, err := pipeline.NewRunner(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()
	sources, _ := filepath.Glob(filepath.Join(traces, "synthetic_rank0.*"))
	source, _ := filepath.Abs(sources[0])
	if _, err := runner.Run(t.Context(), pipeline.Event{Source: source}); err != nil {
		t.Fatal(err)
	}
	events := filepath.Join(config.Dest, "synthetic_rank0.pt.trace.aftertrace", "events.parquet")
	if _, err := os.Stat(events); err != nil || rows == 0 {
		t.Errorf("the stage saw %d rows, and the events were not stored: %v", rows, err)
	}
}
