package stencil

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

func isDigit(c byte) bool { return c-'0' < 10 }

// hashPlainly is the hash of an event of some length, whose text before its closing brace is body.
func hashPlainly(body []byte, length int) uint32 {
	text := make([]byte, (len(body)/vectorSize+1)*vectorSize)
	for i, c := range body {
		if !isDigit(c) {
			text[i] = c
		}
	}
	lanes := make([]uint32, vectorSize/4)
	for i := 0; i < len(text); i += 4 {
		lane := &lanes[i/4%len(lanes)]
		*lane = *lane*33 + binary.LittleEndian.Uint32(text[i:])
	}
	for i, high := range lanes[8:] {
		lanes[i] = lanes[i]*33 + high
	}
	var folded []byte
	for i := range 4 {
		folded = binary.LittleEndian.AppendUint32(folded, lanes[i]+9*lanes[i+4])
	}
	return ^crc32.Update(^uint32(length), crc32.MakeTable(crc32.Castagnoli), folded)
}

// hashEventsPlainly does what hashEvents does.
func hashEventsPlainly(text []byte, pos, stop, gap int) (keys []key) {
	for end := pos; pos < stop && len(keys) < runLength; end++ {
		if end+gap >= len(text) || end-pos >= longest {
			break
		}
		if text[end] == '}' && text[end+gap] == '{' {
			length := end + gap - pos
			keys = append(keys, key{hashPlainly(text[pos:end], length), uint32(length)})
			pos += length
			end = pos - 1
		}
	}
	return keys
}

// fitEventsPlainly does what fitEvents does.
func fitEventsPlainly(t *Table, text []byte, keys []key) (hits []Hit) {
	for _, k := range keys {
		hit, ok := lookUp(t, text, k)
		if !ok || text[k.length] != '{' {
			break
		}
		hits, text = append(hits, hit), text[k.length:]
	}
	return hits
}

func lookUp(t *Table, text []byte, k key) (hit Hit, ok bool) {
	var h header
	for at := t.buckets[k.hash%(1<<bucketBits)]; at != 0; at = h.next {
		stencil := readRaw(t.entries[at:], &h)
		if k != (key{h.hash, uint32(h.length)}) || !fits(text[:k.length], stencil) {
			continue
		}
		if h.withPlaces == 1 {
			var m masks
			readRaw(stencil[k.length:], &m)
			for i, place := range []Place{Start, ID, Duration, Correlation} {
				hit.wholes[i] = number(text[m.ends[place]-MostDigits:], m.wholes[place][:])
			}
			for _, place := range []Place{Start, Duration} {
				hit.thousandths[place] = int32(number(text[m.ends[place]+1:], m.decimals[place][:3]))
			}
		}
		hit.Stencil = h.number
		return hit, true
	}
	return hit, false
}

// readRaw is the opposite of appendRaw. It returns the bytes after the value.
func readRaw[T header | masks](src []byte, value *T) []byte {
	return src[copy(unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value)), src):]
}

func fits(event, stencil []byte) bool {
	for i, c := range event {
		least, most := stencil[i], stencil[i]
		if least >= 0x80 {
			least, most = least&0x7f, '9'
		}
		if c < least || c > most {
			return false
		}
	}
	return true
}

func number(text, mask []byte) (n int64) {
	for i, keep := range mask {
		n = 10*n + int64(text[i]&keep)
	}
	return n
}

// A kind is a stencil, from which events are made by drawing its variable digits.
type kind struct {
	stencil []byte
	places  *Places
}

func newKind(rng *rand.Rand, gap int) kind {
	digits := func(n int) string { return strings.Repeat("\xb0", n) }
	name := fmt.Sprint(strings.Repeat("n", rng.IntN(3)*rng.IntN(100)), rng.IntN(3))
	k := kind{stencil: fmt.Appendf(nil, `{"name": "%s", "args": {"a": 1}, "n": [`, name)}
	if rng.IntN(4) > 0 {
		k.places = new(NoPlaces())
	}
	for place := Start; place <= Correlation; place++ {
		from := len(k.stencil)
		k.stencil = append(k.stencil, "\xb1"+digits(rng.IntN(MostDigits))...)
		if decimals := rng.IntN(4); place <= Duration && decimals > 0 {
			k.stencil = append(k.stencil, "."+digits(decimals)...)
		}
		if k.places != nil && rng.IntN(8) > 0 {
			k.places.Set(place, k.draw(rng), from, len(k.stencil))
		}
		k.stencil = append(k.stencil, ',')
	}
	k.stencil = append(k.stencil, "0]},"+strings.Repeat(" ", gap-2)...)
	return k
}

func (k kind) draw(rng *rand.Rand) []byte {
	event := bytes.Clone(k.stencil)
	for i, c := range event {
		if least := c & 0x7f; c >= 0x80 {
			event[i] = least + byte(rng.IntN(int('9'-least)+1))
		}
	}
	return event
}

func padded(text []byte) []byte { return slices.Concat(text, make([]byte, 64))[:len(text)] }

// learnedTable returns a table with the stencils of some new kinds.
func learnedTable(t *testing.T, rng *rand.Rand, gap int) (*Table, []kind) {
	table := New(gap, 1<<20)
	if table == nil {
		t.Skip("this processor has no use for stencils")
	}
	var kinds []kind
	for range 10 {
		k := newKind(rng, gap)
		// The two differ only in a fixed digit, and so share a hash.
		sibling := kind{bytes.Replace(k.stencil, []byte(`"a": 1`), []byte(`"a": 2`), 1), k.places}
		for _, k := range []kind{k, sibling} {
			table.Match(padded(append(k.draw(rng), '{')), 0, 1)
			table.Add(k.stencil, k.places)
			kinds = append(kinds, k)
		}
	}
	return table, kinds
}

// drawText returns events of the kinds, a few of which have one wrong byte or are too long.
func drawText(rng *rand.Rand, kinds []kind) (text []byte) {
	for range 200 {
		event := kinds[rng.IntN(len(kinds))].draw(rng)
		switch at := rng.IntN(len(event)); rng.IntN(100) {
		case 0, 1:
			event[at] = byte(rng.Uint32())
		case 2, 3:
			const likely = "/09:{}\xb0\xb1"
			event[at] = likely[rng.IntN(len(likely))]
		case 4:
			event = slices.Insert(event, at, make([]byte, longest-rng.IntN(2*len(event)))...)
		}
		text = append(text, event...)
	}
	return padded(text[:len(text)-rng.IntN(100)])
}

// WithEachVectorSize runs a test with each size of vector that the processor has.
func WithEachVectorSize(t *testing.T, test func(*testing.T)) {
	widest := vectorSize
	defer func() { vectorSize = widest }()
	for vectorSize = 32; vectorSize <= widest; vectorSize *= 2 {
		t.Run(fmt.Sprint(vectorSize, " bytes"), test)
	}
}

func TestAssemblyEqualsPlainGo(t *testing.T) { WithEachVectorSize(t, checkEqualsPlainGo) }

func checkEqualsPlainGo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	hits, misses := 0, 0
	for gap := 2; gap <= widestGap; gap++ {
		table, kinds := learnedTable(t, rng, gap)
		for range 10 {
			text := drawText(rng, kinds)
			stop := len(text) - rng.IntN(2)*rng.IntN(len(text))
			for pos := 0; pos < stop; {
				clear(table.hits[:]) // a stencil without places leaves a hit's numbers as they were
				got := table.Match(text, pos, stop)
				keys := hashEventsPlainly(text, pos, stop, gap)
				want := fitEventsPlainly(table, text[pos:], keys)
				// A Match that resumes after a miss may return fewer events than a run has.
				if !table.Missed() && len(got) > 0 && len(got) < len(want) {
					want, keys = want[:len(got)], keys[:len(got)]
				}
				if !slices.Equal(got, want) || table.Missed() && table.miss != keys[len(got)] {
					t.Fatalf("gap %d, %.300q:\ngot  %v\nwant %v", gap, text[pos:], got, want)
				}
				if len(keys) == 0 {
					pos += 100
				}
				for _, k := range keys[:len(got)] {
					pos += int(k.length)
				}
				pos += int(table.miss.length)
				hits += len(got)
				if table.Missed() {
					misses++
				}
			}
		}
	}
	if hits < 10_000 || misses < 500 {
		t.Errorf("only %d hits and %d misses were compared", hits, misses)
	}
}

// Match keeps the keys after a miss, and cannot tell when the text has been replaced.
func TestKeysOfAnotherTextGiveNoWrongHit(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	table, kinds := learnedTable(t, rng, 2)
	const unknown = `{"unknown": 1},`
	text := padded(slices.Concat([]byte(unknown), kinds[0].draw(rng), []byte("{")))
	table.Match(text, 0, len(text))
	text[len(text)-1] = ']'
	if hits := table.Match(text, len(unknown), len(text)); len(hits) > 0 {
		t.Errorf("got %v, although no event follows", hits)
	}
}
