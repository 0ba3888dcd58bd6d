//go:build linux && (amd64 || arm64) && !purego

package tracegzip

import (
	"bytes"
	"slices"
	"strings"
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

// A full block ends where the array of its input nearly does, and the search reads past both.
func TestAssemblyAgreesAtTheEndOfAFullBlock(t *testing.T) {
	needAssembly(t)
	const phrase = "a phrase"
	in, assembly, portable := new(input), new(matcher), new(matcher)
	copy(in[:inputSize], trace())
	defer func() { useAssembly = true }()
	for length := range 2 * len(phrase) {
		// The phrase recurs with zeros after it, as at the end of the block, and then with other text.
		zeros := strings.Repeat("\x00", 8)
		tail := "1" + phrase + zeros + "2" + phrase + zeros + "3" + phrase + "456" + (phrase + zeros)[:length]
		copy(in[inputSize-len(tail):], tail)
		useAssembly = true
		got, _ := assembly.tokenize(in, inputSize)
		useAssembly = false
		if want, _ := portable.tokenize(in, inputSize); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%q: the assembly and the Go give different tokens", tail)
		}
	}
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
