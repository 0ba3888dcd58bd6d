package pipeline_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/aftertrace/aftertrace/pipeline"
	"github.com/aftertrace/aftertrace/stages"
)

// A stage reads the trace's files, and writes beside the stored trace. A second event finds its work done.
func ExampleRunner_Run() {
	dest, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dest) //nolint:errcheck // it is temporary
	size := pipeline.Stage{Name: "size", Version: 1, Run: func(_ context.Context, job *pipeline.Job) error {
		return job.Write("size.txt", func(w io.Writer) error {
			_, err := fmt.Fprintln(w, job.Files()[0].Size())
			return err
		})
	}}
	ctx := context.Background()
	runner, err := pipeline.NewRunner(ctx, pipeline.Config{
		Dest: dest, Roots: []string{"../examples/traces"}, Stages: []pipeline.Stage{size}, Upload: stages.Upload(),
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer runner.Close()

	for range 2 {
		result, err := runner.Run(ctx, pipeline.Event{Source: "../examples/traces/synthetic_rank0.pt.trace.json"})
		fmt.Println(result.Ran, result.Manifest.Stages["size"].Outputs[0].Path, err)
	}
	// Output:
	// [size upload] synthetic_rank0.pt.trace.aftertrace/size.txt <nil>
	// [] synthetic_rank0.pt.trace.aftertrace/size.txt <nil>
}

func ExampleDecodeManifest() {
	m, err := pipeline.DecodeManifest(
		[]byte(`{"schema": 1, "key": "run1/rank0.json", "status": "done", "producer": "vllm"}`),
	)
	fmt.Println(m.Key, m.Status, m.Producer, err)
	// Output: run1/rank0.json done vllm <nil>
}
