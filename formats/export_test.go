package formats

import (
	"context"
	"io"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/read"
	"github.com/aftertrace/aftertrace/internal/producer/naming"
)

// ReadSpilled is Read for a trace that spills from its first event on, however small it is.
func ReadSpilled(ctx context.Context, name string, src io.Reader, opts Options) (*Profile, error) {
	how := opts.forReader()
	how.Arena = arena.New(opts.Scratch)
	if err := how.Arena.Spill(256 << 10); err != nil {
		return nil, err
	}
	return newReading(read.Load(ctx, src, how)).profile(naming.Parse(name), opts)
}

// HasSpilled reports whether the profile's events lie in a scratch file.
func (p *Profile) HasSpilled() bool { return p.trace != nil && p.trace.Arena.Spilling() }
