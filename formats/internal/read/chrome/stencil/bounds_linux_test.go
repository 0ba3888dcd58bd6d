package stencil_test

import (
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/formats/internal/read/chrome/stencil"
	"github.com/aftertrace/aftertrace/formats/internal/read/jsonscan"
	"github.com/aftertrace/aftertrace/internal/testkit/fence"
)

// A read before the text or past its padding ends the test with a fault.
func TestAssemblyStaysWithinThePadding(t *testing.T) { stencil.WithEachVectorSize(t, checkBounds) }

func checkBounds(t *testing.T) {
	const object = `{"a": "a name", "ts": 12.5, "dur": 3}`
	page := fence.Memory(t, 1)
	for _, gap := range []int{2, 31} {
		table := stencil.New(gap, 1<<20)
		if table == nil {
			t.Skip("this processor has no use for stencils")
		}
		event := object + "," + strings.Repeat(" ", gap-2)
		copy(page, event+"{")
		table.Match(page[:len(event)+1], 0, 1)
		table.Add([]byte(event), new(stencil.NoPlaces()))

		events := strings.Repeat(event, 4)
		for length := range len(events) {
			for _, start := range []int{0, len(page) - jsonscan.Padding - length} {
				clear(page)
				text := page[start : start+length]
				copy(text, events)
				if got, want := len(table.Match(text, 0, length)), max(length-1, 0)/len(event); got != want {
					t.Fatalf("%q: got %d events, want %d", text, got, want)
				}
				if end := jsonscan.PlainEnd(text, length); end != length {
					t.Fatalf("%q: the plain text at its end goes on to %d", text, end)
				}
			}
		}
	}
}
