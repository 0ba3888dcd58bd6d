// Package jsonscan reads JSON as profilers write it: large, and often invalid. The readers of
// Chrome traces and of rocprofv3's JSON are built on it.
//
// Valid JSON, and every prefix of it, is read exactly as the standard says. Anything else is
// repaired value by value and noted as damage, unless part of the input is plainly lost, which is
// an error.
//
// A Scanner holds a window on its input. Parsing happens in units: a unit is a function passed to
// Scanner.Unit, which typically reads one event. If a unit looks past the end of the window, it is
// run again with more input, so no result depends on where a window happens to end.
package jsonscan

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Padding is the number of zero bytes that follow a window. They end every
// run of digits or text, so vector code may read ahead without a bounds check.
const Padding = 64

// DefaultWindow is small enough to stay in a core's cache between the read and the scan.
const DefaultWindow = 256 << 10

// A Lender is an input that has its bytes in memory already. A Scanner borrows that memory as its
// window, which saves copying the input.
type Lender interface {
	// Lend consumes at least one byte of the input, and returns prefix followed by what it consumed.
	// The result has at least spare bytes of capacity beyond its length. It belongs to the caller
	// until the next successful Lend, or the next Read. If the result is nil, nothing was consumed,
	// and the caller must use Read.
	Lend(prefix []byte, spare int) []byte
}

// A Scanner parses one input. It is not safe for concurrent use.
type Scanner struct {
	// Damage is the first invalid JSON that was read past.
	Damage trace.Damage

	// Budget is charged when the window grows. New gives the scanner a budget of its own, which the
	// caller may replace.
	Budget   *trace.Budget
	reserved int64

	in      io.Reader
	limits  trace.Limits
	buf     []byte // the window; Padding zeros follow it within its capacity
	own     []byte // the memory for a window that is not borrowed, with room for the Padding
	pos     int
	base    int64 // offset of buf[0] in the input
	readErr error // why there is no more input
	depth   int

	// The state of the running unit.
	short  bool // it looked past the window
	cut    bool // it needed a byte past the window
	hole   int  // position of a run of zero bytes that it met, or -1
	err    error
	damage trace.Damage
}

// New returns a scanner with a window of the given size, which grows if a unit needs it.
func New(in io.Reader, window int, limits trace.Limits) *Scanner {
	own := make([]byte, window+Padding)
	return &Scanner{
		in: in, limits: limits.OrDefaults(), Budget: trace.NewBudget(limits.Memory),
		buf: own[:0], own: own,
	}
}

// Reset continues with in, which starts at offset, inside depth containers.
func (s *Scanner) Reset(in io.Reader, offset int64, depth int) {
	*s = Scanner{
		in: in, limits: s.limits, Budget: s.Budget, reserved: s.reserved,
		buf: s.own[:0], own: s.own, base: offset, depth: depth,
	}
	clear(s.own[:Padding])
}

// Reserve takes bytes from the Budget until Release.
func (s *Scanner) Reserve(bytes int64) error {
	s.reserved += bytes
	return s.Budget.Take(bytes)
}

// Release returns what was reserved. The scanner is of no use afterwards.
func (s *Scanner) Release() {
	s.Budget.Return(s.reserved)
	s.reserved, s.buf, s.own = 0, nil, nil
}

// Buffered returns how many bytes after the position have been read.
func (s *Scanner) Buffered() int64 { return int64(len(s.buf) - s.pos) }

// Between reports whether the text before ends at the current position, and the text after starts
// there. It must run inside the unit that consumed before.
func (s *Scanner) Between(before, after string) bool {
	s.ended(s.pos + len(after) - 1)
	return bytes.HasSuffix(s.buf[:s.pos], []byte(before)) &&
		bytes.HasPrefix(s.buf[s.pos:], []byte(after))
}

// Offset returns the position in the input.
func (s *Scanner) Offset() int64 { return s.base + int64(s.pos) }

// Depth returns the number of open containers.
func (s *Scanner) Depth() int { return s.depth }

// Window returns the window and the position in it. Padding zeros follow the window.
func (s *Scanner) Window() (buf []byte, pos int) { return s.buf, s.pos }

// MoveTo sets the position in the window.
func (s *Scanner) MoveTo(pos int) { s.pos = pos }

// Bytes returns the text of a span. It is valid until the next unit starts.
func (s *Scanner) Bytes(span Span) []byte { return s.buf[span.Start:span.End] }

// Damaged reports whether the running or the last unit met invalid JSON.
func (s *Scanner) Damaged() bool { return s.damage.Kind != "" }

// UnitDamage returns the first invalid JSON of the running or the last unit.
func (s *Scanner) UnitDamage() trace.Damage { return s.damage }

// Fail ends the running unit with err. If the input ended within the unit, the error is
// trace.ErrCut instead.
func (s *Scanner) Fail(err error) {
	if s.err == nil && !s.cut {
		s.err = err
	}
}

// Note records damage at the current position.
func (s *Scanner) Note(kind string) { s.note(s.pos, kind) }

func (s *Scanner) note(pos int, kind string) {
	if s.damage.Kind == "" {
		s.damage = trace.Damage{Offset: s.base + int64(pos), Kind: kind}
	}
}

func (s *Scanner) stopped() bool { return s.cut || s.err != nil || s.hole >= 0 }

// Unit runs parse, and runs it again with a larger window for as long as it looks past the window's
// end. The error is trace.ErrCut if the input ends inside the unit.
func (s *Scanner) Unit(parse func()) error {
	for depth := s.depth; ; s.depth = depth {
		start := s.pos
		s.short, s.cut, s.hole, s.err, s.damage = false, false, -1, nil, trace.Damage{}
		parse()
		switch {
		case s.short && s.readErr == nil:
			s.pos = start
			if err := s.fill(); err != nil {
				return err
			}
			continue
		case s.short && s.failed():
			return s.readErr
		case s.hole >= 0:
			return s.explainHole()
		case s.err != nil:
			return s.err
		case s.cut:
			return trace.ErrCut
		}
		if s.Damage.Kind == "" {
			s.Damage = s.damage
		}
		return nil
	}
}

// failed reports whether reading the input failed, as opposed to reaching its end or a cut.
func (s *Scanner) failed() bool {
	return !errors.Is(s.readErr, io.EOF) && !errors.Is(s.readErr, trace.ErrCut)
}

// longestUnit lets one unit hold a few strings of the greatest length.
func longestUnit(limits trace.Limits) int { return min(max(4*limits.StringBytes, 1<<20), 1<<30) }

// MostReserved estimates the most that the window of a scanner with these limits can take from its
// Budget.
func MostReserved(limits trace.Limits) int64 { return 2 * int64(longestUnit(limits)) }

// fill drops what precedes the position and reads more.
func (s *Scanner) fill() error {
	rest := s.buf[s.pos:]
	var window []byte
	if lender, ok := s.in.(Lender); ok {
		window = lender.Lend(rest, Padding)
	}
	if window == nil {
		if err := s.makeRoom(len(rest)); err != nil {
			return err
		}
		window = s.readAfter(rest)
	}
	clear(window[len(window) : len(window)+Padding])
	s.base += int64(s.pos)
	s.buf, s.pos = window, 0
	return nil
}

// makeRoom grows the scanner's own window until the bytes to keep take at most half of it.
func (s *Scanner) makeRoom(keep int) error {
	for size := len(s.own) - Padding; keep > size/2; {
		if keep >= longestUnit(s.limits) {
			return s.limits.StringError()
		}
		// The window that is left behind is garbage, but stays in memory for a while.
		size *= 2
		if err := s.Reserve(int64(size)); err != nil {
			return err
		}
		s.own = make([]byte, size+Padding)
	}
	return nil
}

// readAfter fills the scanner's own window with rest and the input that follows it.
func (s *Scanner) readAfter(rest []byte) []byte {
	window := s.own[:len(s.own)-Padding]
	n := copy(window, rest)
	for n < len(window) && s.readErr == nil {
		var read int
		read, s.readErr = s.in.Read(window[n:])
		n += read
	}
	return window[:n]
}

// explainHole returns the error for a run of zero bytes. Zeros up to the end of the file are a cut:
// a crash leaves them when the size reached the disk before the data. Zeros in the middle mean that
// the file is corrupt.
func (s *Scanner) explainHole() error {
	s.pos = s.hole
	offset := s.Offset()
	for len(bytes.TrimLeft(s.buf[s.pos:], "\x00")) == 0 {
		if s.readErr != nil {
			if s.failed() {
				return s.readErr
			}
			return trace.ErrCut
		}
		s.pos = len(s.buf)
		if err := s.fill(); err != nil {
			return err
		}
	}
	return trace.Corrupt("zero bytes replace the text at byte %d", offset)
}

// Finish reads what follows the top-level value. Stray text there is noted as damage. If it
// contains marker, it holds records that would go uncounted, and that is an error.
func (s *Scanner) Finish(marker string) error {
	for {
		rest := s.buf[s.pos:]
		if text := bytes.TrimLeft(rest, " \t\r\n"); len(text) > 0 && s.Damage.Kind == "" {
			s.Damage = trace.Damage{
				Offset: s.base + int64(len(s.buf)-len(text)), Kind: "text after the end",
			}
		}
		if i := bytes.Index(rest, []byte(marker)); i >= 0 {
			return trace.Corrupt("more events follow the end of the trace, at byte %d",
				s.Offset()+int64(i))
		}
		if errors.Is(s.readErr, io.EOF) {
			return nil
		} else if s.readErr != nil {
			return s.readErr
		}
		s.pos = max(s.pos, len(s.buf)-len(marker)+1)
		if err := s.fill(); err != nil {
			return err
		}
	}
}

// at returns the byte at i, or 0 past the window.
func (s *Scanner) at(i int) byte {
	if i < len(s.buf) {
		return s.buf[i]
	}
	s.short = true
	return 0
}

// ended reports whether i is past the window.
func (s *Scanner) ended(i int) bool {
	if i < len(s.buf) {
		return false
	}
	s.short = true
	return true
}

// IsSpace reports whether c is white space in JSON.
func IsSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

// isOneOf reports whether c is in the set. Only the repairs use it; the innermost loops spell out
// their comparisons for speed.
func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func isDigit(c byte) bool { return c-'0' < 10 }

// skipSpace returns the position of the first byte from i on that is not white space.
func (s *Scanner) skipSpace(i int) int {
	i = spaceEnd(s.buf, i)
	s.ended(i)
	return i
}

// Peek skips white space and returns the next byte. Call it only if the unit needs that byte, since
// the end of the input then counts as a cut. It returns 0 if the unit has to stop.
func (s *Scanner) Peek() byte {
	s.pos = s.skipSpace(s.pos)
	switch {
	case s.stopped():
		return 0
	case s.ended(s.pos):
		s.cut = true
		return 0
	case s.buf[s.pos] == 0:
		s.hole = s.pos
	}
	return s.buf[s.pos]
}
