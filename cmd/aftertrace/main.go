// Aftertrace compresses, tabulates and uploads GPU profiler traces, away from the process that was profiled.
package main

import (
	"io"
	"log"
	"os"
)

func main() {
	log.SetOutput(io.Discard) // the cloud SDKs print errors there that they also return, URLs and all
	os.Exit(execute(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
