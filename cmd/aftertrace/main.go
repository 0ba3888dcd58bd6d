// Aftertrace compresses, tabulates and uploads GPU profiler traces, away from the process that was profiled.
package main

import "os"

func main() { os.Exit(execute(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
