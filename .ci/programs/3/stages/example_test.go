package stages_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/pipeline"
	"github.com/aftertrace/aftertrace/stages"
)

// This stage shares the table stage's parse, and adds a finding of its own to the manifest.
func ExampleWithProfile() {
	dest, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dest) //nolint:errcheck // it is temporary
	config := stages.Default(stages.Options{})
	config.Dest, config.Roots = dest, []string{"../examples/traces"}
	config.Stages = append(config.Stages, stages.WithProfile("kernels", formats.Options{},
		func(_ context.Context, job *pipeline.Job, profile *formats.Profile) error {
			for e := range profile.Events() {
				if e.Kind == formats.KindKernel {
					job.Report(pipeline.Finding{Code: "has_kernels", Message: "The trace has device work."}, false)
					break
				}
			}
			return nil
		}))
	runner, err := pipeline.NewRunner(context.Background(), config)
	if err != nil {
		log.Print(err)
		return
	}
	defer runner.Close()

	result, err := runner.Run(
		context.Background(),
		pipeline.Event{Source: "../examples/traces/synthetic_rank0.pt.trace.json"},
	)
	fmt.Println(result.Ran, result.Manifest.Findings, err)
	// Output: [gzip table kernels] [{has_kernels The trace has device work.}] <nil>
}
