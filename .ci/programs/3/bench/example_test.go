package bench_test

import (
	"context"
	"io"
	"log"
	"os"

	"github.com/aftertrace/aftertrace/bench"
)

// This measures one trace for a link of 10 Gbit/s, and prints the report, which ends in the recommended flags.
func ExampleMeasure() {
	const path = "rank0.pt.trace.json"
	source := bench.Source{Name: path, Open: func(context.Context) (io.ReadCloser, error) { return os.Open(path) }}
	report, err := bench.Measure(context.Background(), []bench.Source{source}, bench.Options{Bandwidth: 10e9 / 8})
	if err != nil {
		log.Fatal(err)
	}
	if err := report.Write(os.Stdout, "text"); err != nil {
		log.Fatal(err)
	}
}
