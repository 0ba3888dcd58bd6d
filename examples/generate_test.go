package main

import (
	"bytes"
	"os"
	"testing"
)

func TestExampleIsWhatTheGeneratorWrites(t *testing.T) {
	committed, err := os.ReadFile(file)
	if err != nil || !bytes.Equal(committed, example()) {
		t.Fatalf("%s is out of date (%v): run go generate ./examples", file, err)
	}
}
