package tracegzip

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/flate"
)

// An encoder encodes one block at a time. Its output never depends on earlier blocks.
type encoder struct {
	matcher matcher
	coder   coder
	general *flate.Writer
	// fromFile holds the block while it is encoded, if it is read from a file. Unlike the block's own
	// input it is still in this core's cache, which makes the read a fifth faster.
	fromFile *input
}

// encoderMemory is the memory that an encoder uses. Most of it is fromFile, the general encoder's
// tables and the array of tokens, of which a trace fills only a tenth.
const encoderMemory = 5 << 20

var idleEncoders = sync.Pool{New: func() any {
	const level = 6
	general, _ := flate.NewWriter(nil, level) // fails only for a level out of range
	return &encoder{general: general, fromFile: new(input)}
}}

func (e *encoder) encode(b *block) error {
	if b.unread != nil {
		own := b.in
		b.moveTo(e.fromFile)
		defer func() { b.in = own }()
	}
	if err := b.load(); err != nil {
		return err
	}
	if !b.isFirst() && e.encodeAsTrace(b) {
		return nil
	}
	return e.encodeGeneral(b)
}

// encodeAsTrace encodes a block with the trace encoder. It reports false if the block is too unlike
// a trace.
func (e *encoder) encodeAsTrace(b *block) bool {
	clear(b.in[b.end:][:padding]) // Bytes left by an earlier block must not affect a hash.
	tokens, ok := e.matcher.tokenize(b.in, b.end)
	if ok {
		b.out = e.coder.encode(b.out[:0], tokens)
	}
	return ok
}

// encodeGeneral encodes a block with the general encoder, which is the one that pgzip uses.
func (e *encoder) encodeGeneral(b *block) error {
	if most := len(b.content()) + maxHeader; cap(b.out) < most {
		b.out = make([]byte, most) // a buffer that grows by doubling could take twice the room
	}
	out := bytes.NewBuffer(b.out[:0])
	e.general.ResetDict(out, b.in[:b.start])
	if _, err := e.general.Write(b.content()); err != nil {
		return err
	}
	err := e.general.Flush()
	b.out = out.Bytes()
	return err
}
