//go:build !(amd64 || arm64) || purego

package stencil

const supported = false

var vectorSize = 32

func hashEvents(*[runLength]key, []byte, int, int, int, *buckets) int { return 0 }

func fitEvents(*[runLength]Hit, []byte, []key, *buckets, []byte) int { return 0 }
