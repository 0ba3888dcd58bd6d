package stages

import (
	"cmp"
	"context"
	"io"
	"path"
	"runtime"
	"strconv"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
	"github.com/aftertrace/aftertrace/internal/producer/naming"
	"github.com/aftertrace/aftertrace/internal/storage/store"
	"github.com/aftertrace/aftertrace/pipeline"
)

// gzipVersion must be raised whenever the bytes of a copy change for some trace and settings.
const gzipVersion = 3

// Compression chooses how to compress. The zero value is gzip on every core, with our encoder for
// traces wherever that suits the input. Setting Level or Block selects the general encoder for all
// input.
type Compression struct {
	// Codec is gzip or zstd.
	Codec string
	// Level is 1 to 9 for gzip's general encoder, where the default is 6.
	// It is 1 to 22 for zstd, where the default is 3.
	Level int
	// Block is the bytes that gzip's general encoder gives one core at a time. The default is 1
	// MiB. A smaller block makes the output larger, and a larger one takes more memory.
	Block int
	// Cores is how many cores compress. It does not change the bytes written.
	Cores int
}

func (c Compression) settings() codec.Settings {
	cores := cmp.Or(c.Cores, runtime.GOMAXPROCS(0))
	return codec.Settings{
		Codec: codec.Codec(c.Codec), Level: c.Level, Block: c.Block, Threads: cores,
	}.OrDefaults()
}

// forFile returns the settings for one uncompressed file.
func (c Compression) forFile(file pipeline.File) codec.Settings {
	s := c.settings()
	if leftToUs := c.Level == 0 && c.Block == 0; leftToUs && s.Codec == codec.Gzip {
		// An error comes again when it is copied.
		head, _ := io.ReadAll(io.NewSectionReader(file, 0, codec.HeadSize))
		s.Trace = codec.SuitsTraceEncoder(head)
	}
	return s
}

// Gzip returns the stage that stores the trace compressed. It is named gzip whatever the codec.
// What is compressed already, or is needed uncompressed by the tools that read it, is stored as it
// is.
func Gzip(c Compression) pipeline.Stage { return compressing(c, formats.Limits{}) }

// Upload returns the stage that stores the trace as it is.
func Upload() pipeline.Stage { return uploading(formats.Limits{}) }

func compressing(c Compression, limits formats.Limits) pipeline.Stage {
	s := c.settings()
	stage := archiver{c, limits}.stage("gzip")
	stage.Version = gzipVersion
	stage.Settings = map[string]string{"codec": string(s.Codec), "level": strconv.Itoa(s.Level)}
	if s.Codec == codec.Gzip {
		stage.Settings["block"] = strconv.Itoa(s.Block)
	}
	return stage
}

func uploading(limits formats.Limits) pipeline.Stage {
	return archiver{Compression{Codec: string(codec.None)}, limits}.stage("upload")
}

// An archiver stores the trace itself.
type archiver struct {
	compression Compression
	limits      formats.Limits // of its inspection
}

var asIs = codec.Settings{Codec: codec.None}

func (a archiver) stage(name string) pipeline.Stage {
	return pipeline.Stage{Name: name, Stores: true, Memory: a.memory, Run: a.run}
}

func (a archiver) memory(files []pipeline.File) int64 {
	const forReading = 8 << 20
	if isFolder(files) || codec.DetectAt(files[0]) != codec.None {
		return forReading
	}
	return max(forReading, a.compression.forFile(files[0]).Memory(files[0].Size()))
}

func (a archiver) run(ctx context.Context, job *pipeline.Job) error {
	for _, file := range job.Files() {
		key, how := a.target(ctx, job.Key(), file)
		err := job.Store(file, key, func(w io.Writer) (uint32, error) {
			job.Record("encoder", encoderName(how))
			return codec.CompressFile(w, how, file.SectionReader)
		})
		if err != nil {
			return err
		}
	}
	if !job.NeedsInspection() {
		return nil
	}
	limits, _ := withinShare(job, a.limits)
	return inspect(ctx, job, limits)
}

// target returns the key of a file's copy, and how to compress it.
func (a archiver) target(
	ctx context.Context, key string, file pipeline.File,
) (string, codec.Settings) {
	if file.Name != "" {
		return path.Join(key, store.Printable(file.Name)), asIs
	}
	plain := naming.Uncompressed(key)
	if already := codec.DetectAt(file); already != codec.None {
		return plain + already.Ext(), asIs
	}
	how := a.compression.forFile(file)
	if how.Codec == codec.None || isNeededPlain(ctx, key, file) {
		return plain, asIs
	}
	return plain + how.Codec.Ext(), how
}

// isNeededPlain reports whether the tools that read a file need it uncompressed. If the content
// does not tell, as in an empty or damaged file, the name decides.
func isNeededPlain(ctx context.Context, key string, file pipeline.File) bool {
	content := formats.Detect(ctx, file.SectionReader)
	if content.Profile || content.StoredAsIs {
		return content.StoredAsIs
	}
	return formats.JudgeName(key).StoredAsIs
}

func encoderName(s codec.Settings) string {
	switch {
	case s.Codec == codec.None:
		return "none"
	case s.Trace:
		return "trace"
	}
	return "general"
}

// inspect finds out, without a full parse, where the trace comes from and whether it is whole.
func inspect(ctx context.Context, job *pipeline.Job, limits formats.Limits) error {
	opts := formats.Options{Cores: 1, Limits: limits}
	if isFolder(job.Files()) {
		profile, err := formats.ReadFolder(ctx, nil, opts) // that it is a folder tells its producer
		if err == nil {
			job.Describe(profile.Origin)
		}
		return err
	}
	whole, problem, err := formats.CheckWhole(ctx, job.Files()[0].SectionReader, limits)
	if err != nil {
		return err
	}
	if whole {
		job.Whole()
	}
	if problem != nil {
		problem.Message += " It is stored as it is. Its table tells the cause, and what can still be read."
		job.Report(*problem, true)
	}
	if unfinished := formats.CheckJournals(job.Source()); unfinished != nil {
		job.Report(*unfinished, true)
	}
	const headerSize = 256 << 10
	profile, err := formats.Read(ctx, job.Key(), io.LimitReader(job.Files()[0], headerSize), opts)
	if err == nil {
		job.Describe(profile.Origin)
	}
	return err
}
