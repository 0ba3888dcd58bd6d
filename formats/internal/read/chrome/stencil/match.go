//go:build (amd64 || arm64) && !purego

package stencil

// hashEvents stores the keys of the events from text[pos] on that start before stop, and returns
// their number. An event ends at the first closing brace that has an opening brace gap bytes after
// it. The buckets are only fetched into the cache.
//
// Its reads stay in bounds because a vector starts at most widestGap bytes past the end of the text,
// and so ends within the padding. A vector of 64 bytes starts within the text, or is masked.
//
//go:noescape
func hashEvents(keys *[runLength]key, text []byte, pos, stop, gap int, buckets *buckets) int

// fitEvents stores a hit for each of the events that text starts with, until one fits no stencil. It
// returns their number. The lengths of the keys must add up to less than that of the text.
//
// Its reads stay in bounds because no stencil is shorter than a vector that has no mask, and because
// the 16 bytes before a place lie within the event, as Places ensures.
//
//go:noescape
func fitEvents(hits *[runLength]Hit, text []byte, keys []key, buckets *buckets, entries []byte) int
