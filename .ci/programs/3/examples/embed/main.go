// Embed is a worker in a program of its own, with the default stages and one more, which stores
// each trace's longest kernel.
//
//	go run ./examples/embed -root examples/traces -to out &
//	go run ./cmd/aftertrace publish examples/traces --wait
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/pipeline"
	"github.com/aftertrace/aftertrace/pipeline/worker"
	"github.com/aftertrace/aftertrace/stages"
)

var (
	root   = flag.String("root", ".", "folder or bucket URL whose traces events may name")
	dest   = flag.String("to", "out", "folder or bucket URL to store under")
	listen = flag.String("listen", "127.0.0.1:4222", "address of the embedded NATS server")
	state  = flag.String("state", filepath.Join(os.TempDir(), "aftertrace-embed"),
		"folder for its queue")
)

func main() {
	flag.Parse()
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	job := stages.Default(stages.Options{})
	job.Dest, job.Roots = *dest, []string{*root}
	job.Stages = append(job.Stages, stages.WithProfile("longest",
		formats.Options{}, storeLongestKernel))
	w, err := worker.New(ctx, worker.Config{Pipeline: job})
	if err != nil {
		return err
	}
	defer w.Close()

	q, err := worker.Embed(ctx, *state, *listen, worker.NATS{})
	if err != nil {
		return err
	}
	defer q.Close()
	return w.Serve(ctx, q, worker.ServeOptions{Ready: func() { log.Println("serving at", q.URL()) }})
}

// storeLongestKernel gets the same parse of the trace as the table stage.
func storeLongestKernel(_ context.Context, job *pipeline.Job, profile *formats.Profile) error {
	var longest formats.Event
	for e := range profile.Events() {
		if e.Kind == formats.KindKernel && e.Duration > longest.Duration {
			longest = e
		}
	}
	if longest.Name == "" {
		return nil
	}
	return job.Write("longest.txt", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%q took %v\n", longest.Name, longest.Duration)
		return err
	})
}
