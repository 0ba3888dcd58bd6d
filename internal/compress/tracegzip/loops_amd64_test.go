//go:build linux && !purego

package tracegzip

import (
	"bytes"
	"slices"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/fence"
)

func needAssembly(t testing.TB) {
	if !useAssembly {
		t.Skip("this processor lacks what the assembly needs")
	}
}

func checkSameBytes(t *testing.T, data []byte) {
	fast := compressed(t, 2, writing(data))
	useAssembly = false
	defer func() { useAssembly = true }()
	if !bytes.Equal(fast, compressed(t, 2, writing(data))) {
		t.Fatalf("%d bytes: the assembly and the Go give different outputs", len(data))
	}
}

func TestAssemblyWritesTheSameBytes(t *testing.T) {
	needAssembly(t)
	hardInputs(t, checkSameBytes)
}

// FuzzAssembly compares only the tokens, which is quick. FuzzRoundTrip covers the loop that writes them.
func FuzzAssembly(f *testing.F) {
	needAssembly(f)
	assembly, portable := new(matcher), new(matcher)
	fuzzBlocks(f, func(t *testing.T, b *block) {
		got, _ := assembly.tokenize(b.in, b.end)
		useAssembly = false
		defer func() { useAssembly = true }()
		want, _ := portable.tokenize(b.in, b.end)
		if !slices.Equal(got, want) {
			t.Fatalf("the assembly gives the tokens %v, and the Go %v", got, want)
		}
	})
}

// fencedInputs returns an input that starts right after a forbidden page, and one that ends right before one.
func fencedInputs(t *testing.T) []*input {
	memory := fence.Memory(t, len(input{}))
	return []*input{(*input)(memory), (*input)(memory[len(memory)-len(input{}):])}
}

// The compiler's checkptr does not see into assembly, but the processor does.
func TestAssemblyStaysWithinTheInput(t *testing.T) {
	needAssembly(t)
	inputs, e := fencedInputs(t), new(encoder)
	hardInputs(t, func(t *testing.T, data []byte) {
		var outputs [2][]byte
		for i, in := range inputs {
			b := &block{in: in, start: history, end: max(copy(in[:inputSize], data), history)}
			e.encodeAsTrace(b)
			outputs[i] = b.out
		}
		if !bytes.Equal(outputs[0], outputs[1]) {
			t.Errorf("%d bytes: the output depends on what surrounds the input", len(data))
		}
	})
}
