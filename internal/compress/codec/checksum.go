package codec

import (
	"sync"

	"github.com/aftertrace/aftertrace/internal/compress/crc"
)

// A checksum is the CRC-32 of what a gzip member has given so far.
//
// Unzipping is usually slower than the work on its output, so the checksum is best left to the
// goroutine that does that work. After postpone, add only queues its data, and any goroutine that
// has time may call catchUp. The queued data must not change until then.
type checksum struct {
	queue chan []byte // nil until postpone

	mu  sync.Mutex // held from taking data off the queue until it is summed, which keeps the order
	sum uint32
}

func (c *checksum) postpone() {
	const length = 16 // more than are pending with large reads
	c.queue = make(chan []byte, length)
}

// add appends data. Only one goroutine calls add and take.
func (c *checksum) add(data []byte) {
	if c.queue == nil {
		c.sum = crc.Update(c.sum, data)
		return
	}
	if len(c.queue) == cap(c.queue) {
		c.catchUp()
	}
	c.queue <- data
}

// catchUp returns when all the data that was added before the call has been summed.
func (c *checksum) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) > 0 {
		c.sum = crc.Update(c.sum, <-c.queue)
	}
}

// take returns the checksum, and starts again from no data.
func (c *checksum) take() uint32 {
	c.catchUp() // the queue is now empty, so no other goroutine touches the sum
	sum := c.sum
	c.sum = 0
	return sum
}
