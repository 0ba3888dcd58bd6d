package worker_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/aftertrace/aftertrace/pipeline"
	"github.com/aftertrace/aftertrace/pipeline/worker"
	"github.com/aftertrace/aftertrace/stages"
)

const traces = "../../examples/traces"

// A backfill needs no queue.
func ExampleWorker_Backfill() {
	dest, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dest) //nolint:errcheck // it is temporary
	job := stages.Default(stages.Options{})
	job.Dest, job.Roots = dest, []string{traces}
	ctx := context.Background()
	w, err := worker.New(
		ctx,
		worker.Config{Pipeline: job, Report: func(o worker.Outcome) { fmt.Println(o.Event.Key, o.Kind(), o.Ran) }},
	)
	if err != nil {
		log.Print(err)
		return
	}
	defer w.Close()

	if err := w.Backfill(ctx, worker.Search{Sources: job.Roots}); err != nil {
		log.Print(err)
	}
	// Output: synthetic_rank0.pt.trace.json done [gzip table]
}

// One program serves a pool on an embedded NATS server, announces a trace to it, and waits for the result.
func ExampleQueue_Publish() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	quiet := slog.New(slog.DiscardHandler)
	q, err := worker.Embed(ctx, filepath.Join(dir, "state"), "127.0.0.1:0", worker.NATS{Log: quiet})
	if err != nil {
		log.Print(err)
		return
	}
	defer q.Close()
	job := stages.Default(stages.Options{})
	job.Dest, job.Roots = filepath.Join(dir, "out"), []string{traces}
	w, err := worker.New(ctx, worker.Config{Pipeline: job, Log: quiet})
	if err != nil {
		log.Print(err)
		return
	}
	defer w.Close()
	var serving sync.WaitGroup
	serving.Go(func() { fmt.Println("stopped:", w.Serve(ctx, q, worker.ServeOptions{})) })

	events := []pipeline.Event{
		{Source: traces + "/synthetic_rank0.pt.trace.json", Labels: map[string]string{"model": "qwen3"}},
	}
	err = q.Publish(
		ctx,
		events,
		worker.PublishOptions{Wait: func(o worker.Outcome) { fmt.Println(o.Kind(), o.Manifest.Labels) }},
	)
	if err != nil {
		log.Print(err)
	}
	stop()
	serving.Wait()
	// Output:
	// done map[model:qwen3]
	// stopped: <nil>
}
