package formats_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/aftertrace/aftertrace/formats"
)

const smallTrace = `{"schemaVersion": 1, "traceEvents": [
{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 0, "dur": 30, "args": {"External id": 1}},
{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, "ts": 5, "dur": 8, "args": {"External id": 1, "correlation": 7}},
{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 20, "dur": 40, "args": {"External id": 1, "correlation": 7}}
]}`

func ExampleRead() {
	profile, err := formats.Read(
		context.Background(),
		"rank0.pt.trace.json",
		strings.NewReader(smallTrace),
		formats.Options{},
	)
	if err != nil {
		log.Fatal(err)
	}
	if err := profile.Table.WriteCSV(os.Stdout, -1); err != nil {
		log.Fatal(err)
	}
	// Output:
	// name,on_device,annotation,calls,self_cpu_ns,cpu_ns,self_device_ns,device_ns
	// aten::mm,false,false,1,22000,30000,40000,40000
	// gemm,true,false,1,0,0,40000,40000
	// cudaLaunchKernel,false,false,1,8000,8000,0,0
}

// What is wrong with a trace is a finding, and the numbers that could be read are still there.
func ExampleRead_findings() {
	cut := smallTrace[:len(smallTrace)-20]
	profile, err := formats.Read(context.Background(), "", strings.NewReader(cut), formats.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(profile.Table.Findings[0].Code, "with", len(profile.Table.Rows), "rows")
	// Output: truncated with 2 rows
}

// This measures how long each kernel waited after its launch began.
func ExampleProfile_Events() {
	profile, err := formats.Read(context.Background(), "", strings.NewReader(smallTrace), formats.Options{})
	if err != nil {
		log.Fatal(err)
	}
	launched := map[int64]int64{}
	for event := range profile.Events() {
		switch event.Kind {
		case formats.KindLaunch:
			launched[event.Correlation] = event.Start
		case formats.KindKernel:
			fmt.Printf(
				"%s waited %d ns and ran %v on stream %s\n",
				event.Name,
				event.Start-launched[event.Correlation],
				event.Duration,
				event.Thread,
			)
		}
	}
	// Output: gemm waited 15000 ns and ran 40µs on stream 7
}

func ExampleDetect() {
	format := formats.Detect(context.Background(), strings.NewReader(smallTrace))
	fmt.Println(format.Name, format.Profile)
	// Output: chrome true
}
