package chrome

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/aftertrace/aftertrace/formats/internal/read/jsonscan/jsontest"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// A lender is a jsonscan.Lender whose blocks are a few bytes long, and which sometimes refuses.
type lender struct {
	text string
	rng  *rand.Rand
	lent []byte
}

// takeBack spoils the memory that was lent, so that any later use of it shows.
func (l *lender) takeBack() {
	for i := range l.lent {
		l.lent[i] = '"'
	}
	l.lent = nil
}

func (l *lender) Read(p []byte) (int, error) {
	l.takeBack()
	if l.text == "" {
		return 0, io.EOF
	}
	n := copy(p, l.text)
	l.text = l.text[n:]
	return n, nil
}

func (l *lender) Lend(prefix []byte, spare int) []byte {
	if l.text == "" || l.rng.IntN(4) == 0 {
		return nil
	}
	n := min(1+l.rng.IntN(1000)>>l.rng.IntN(8), len(l.text))
	block := slices.Concat(prefix, []byte(l.text[:n]), slices.Repeat([]byte("7"), spare))
	l.takeBack()
	l.lent, l.text = block, l.text[n:]
	return block[: len(block)-spare : len(block)]
}

// scanned spells out the outcome of reading in as a stream.
func scanned(in io.Reader, opts Options) []string {
	t := trace.New(trace.Limits{}, nil)
	err := Read(in, t, opts)
	outcome := []string{fmt.Sprint(err, t.Damage, t.Frames, t.Events, t.Names)}
	for _, list := range []*trace.List{&t.Operators, &t.Launches, &t.Device} {
		for _, r := range list.All() {
			outcome = append(outcome, fmt.Sprint(r.Name, r.Start, r.Dur, r.ExternalID(), r.Correlation))
		}
	}
	return outcome
}

func TestBorrowedWindowsChangeNoResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, opts := drawSample(t).text, drawOptions(t)
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for _, text := range []string{whole, whole[:rng.IntN(len(whole))], jsontest.Damage(t, whole)} {
			got, want := scanned(&lender{text: text, rng: rng}, opts), scanned(strings.NewReader(text), opts)
			if !slices.Equal(got, want) {
				t.Fatalf("%q\ngot  %q\nwant %q", text, got, want)
			}
		}
	})
}
