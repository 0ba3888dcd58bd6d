// Package stencil recognises the events of a trace that differ from an earlier event only in some
// of their digits. It is the fastest path of package chrome.
//
// A program runs the same calls again and again, so this holds for nearly every event of a large
// trace. A stencil is the text of an event, with marks for the digits that may vary. Text that fits
// a stencil is as valid as the original event was, has the same names, and has its numbers in the
// same places. So it needs no parsing.
//
// An event's stencil is found by a hash of its text without the digits. That pays only with vector
// instructions, so there are stencils only on amd64 with AVX2, and on arm64.
//
// Two loops in assembly do the work. hashEvents finds the ends and hashes of a run of events, and
// fitEvents then compares each event with its stencil. Since the hashes are known in advance, a
// stencil is fetched into the cache while earlier events are compared. plain_test.go has both loops
// in plain Go, which is the easiest way to see what they do.
package stencil

import (
	"encoding/binary"
	"unsafe"
)

// These bytes stand in a stencil for the digits that may vary. Each is the least digit that is
// allowed, with the high bit set.
const (
	AnyDigit     = '0' | 0x80
	NonZeroDigit = '1' | 0x80
)

// The assembly relies on these.
const (
	shortest   = 32 // one vector
	longest    = 4096
	widestGap  = 31 // a vector that starts this far ahead still ends within the padding
	bucketBits = 14
	runLength  = 64 // events, whose text is then still in the first cache when it is read again
	fetchAhead = 2  // events
)

// A header starts each entry of a table. The stencil follows it, and then its places if it has any.
type header struct {
	next       uint32 // the entry after this one in its bucket, or 0
	hash       uint32
	number     uint32
	length     uint16 // of the stencil
	withPlaces uint16 // 1 or 0
}

// buckets holds the offset of the first entry for each value of the low bits of a hash, or 0.
type buckets [1 << bucketBits]uint32

// mostPerBucket bounds the time lost on events that differ only in digits that may not vary.
const mostPerBucket = 8

// A Table holds stencils, which it numbers from 0. It is used by one goroutine.
type Table struct {
	gap     int // from the closing brace of an event to the opening one of the next
	room    int // for entries, in bytes
	count   uint32
	entries []byte // none is at offset 0
	buckets buckets
	// missed holds the hashes of the events that fitted no stencil. An event gets a stencil only
	// when it comes a second time.
	missed [1 << bucketBits]uint16

	keys [runLength]key
	hits [runLength]Hit
	// miss is the event at which Match stopped because it fits no stencil, or else zero.
	miss key
	// afterMiss holds the keys of the events after that one. The next Match needs no new keys if its
	// arguments are those of resume.
	afterMiss []key
	resume    stretch
}

// A key is what an event is looked up by. Its length reaches to the start of the next event.
type key struct{ hash, length uint32 }

// A stretch describes the arguments of Match.
type stretch struct{ size, pos, stop int }

// A Hit is an event that fits a stencil.
type Hit struct {
	// wholes and thousandths hold the numbers at the stencil's Places, if it has any. Their order
	// suits the assembly.
	wholes      [4]int64 // start, id, duration, correlation
	thousandths [2]int32 // start, duration

	Stencil uint32 // its number
}

// Times returns the event's start and duration, in thousandths of what the text has.
func (h *Hit) Times() (start, dur int64) {
	return h.wholes[0]*1000 + int64(h.thousandths[0]), h.wholes[2]*1000 + int64(h.thousandths[1])
}

// IDs returns the event's two whole numbers.
func (h *Hit) IDs() (id, correlation int64) { return h.wholes[1], h.wholes[3] }

// New returns a table whose stencils take up to room bytes, or nil if the processor cannot use one.
// gap is the distance from the closing brace of an event to the opening one of the next.
func New(gap, room int) *Table {
	if !supported || gap > widestGap {
		return nil
	}
	return &Table{gap: gap, room: room, entries: make([]byte, 1, room+longest)}
}

// Match returns the events from text[pos] on that fit a stencil, one after the other. It stops at
// an event that starts at stop or later. 64 zero bytes must follow text. The result is valid until
// the next call.
func (t *Table) Match(text []byte, pos, stop int) []Hit {
	stop = min(stop, len(text))
	// The old keys may stem from another text of this size. That can only cause a miss, because
	// fitEvents checks every byte.
	keys := t.afterMiss
	if len(keys) == 0 || t.resume != (stretch{len(text), pos, stop}) {
		keys = t.keys[:hashEvents(&t.keys, text, pos, stop, t.gap, &t.buckets)]
	}
	n := fitEvents(&t.hits, text[pos:], keys, &t.buckets, t.entries)
	t.miss, t.afterMiss = key{}, nil
	if n < len(keys) {
		for _, k := range keys[:n+1] {
			pos += int(k.length)
		}
		t.miss, t.afterMiss, t.resume = keys[n], keys[n+1:], stretch{len(text), pos, stop}
	}
	return t.hits[:n]
}

// Missed reports whether the last Match stopped at a whole event that fits no stencil.
func (t *Table) Missed() bool { return t.miss.length != 0 }

// Wants reports whether the event that Match missed is worth a stencil. length is the distance from
// its start to that of the next event.
func (t *Table) Wants(length int) bool {
	if length != int(t.miss.length) || length < shortest {
		return false
	}
	bucket, mark := t.bucket(), uint16(t.miss.hash>>16)
	if t.missed[bucket] != mark {
		t.missed[bucket] = mark
		return false
	}
	entries := 0
	for at := t.buckets[bucket]; at != 0; at = binary.LittleEndian.Uint32(t.entries[at:]) {
		entries++
	}
	return entries < mostPerBucket
}

func (t *Table) bucket() uint32 { return t.miss.hash & (1<<bucketBits - 1) }

// Add adds the stencil of an event that Wants has accepted, and returns its number. places is nil
// if the event's numbers are of no interest. A full table first forgets all its stencils, and
// numbers from 0 again.
func (t *Table) Add(stencil []byte, places *Places) (number uint32) {
	if len(t.entries)+len(stencil) > t.room {
		t.entries, t.count = t.entries[:1], 0
		clear(t.buckets[:])
	}
	h := header{
		next: t.buckets[t.bucket()], hash: t.miss.hash, number: t.count,
		length: uint16(len(stencil)),
	}
	if places != nil {
		h.withPlaces = 1
	}
	t.buckets[t.bucket()] = uint32(len(t.entries))
	t.entries = append(appendRaw(t.entries, &h), stencil...)
	if places != nil {
		t.entries = appendRaw(t.entries, &places.masks)
	}
	t.count++
	return h.number
}

// appendRaw appends a value that holds no pointer as it lies in memory, which is how the assembly
// reads it.
func appendRaw[T header | masks](dst []byte, value *T) []byte {
	return append(dst, unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))...)
}
