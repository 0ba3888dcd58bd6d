version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      exclude-functions:
        # A terminal that cannot be written to cannot be told so; buffered writers report at Flush.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # Closing what was only read loses nothing.
        - (io.ReadCloser).Close
        - (*github.com/aftertrace/aftertrace/internal/sniff.Content).Close
    depguard:
      rules:
        formats-know-no-storage-and-no-queue:
          files:
            - "**/formats/*.go"
            - "**/internal/{chrometrace,codec,jsonscan,naming,report,rocprof,sniff,steps,summary,tally,trace,xplane}/*.go"
          deny:
            - pkg: github.com/aftertrace/aftertrace/pipeline
            - pkg: github.com/aftertrace/aftertrace/stages
            - pkg: github.com/aftertrace/aftertrace/internal/store
            - pkg: github.com/aftertrace/aftertrace/internal/queue
        pipeline-knows-no-stage-and-no-format:
          files:
            - "**/pipeline/*.go"
            - "**/internal/{queue,store,worker}/*.go"
          deny:
            - pkg: github.com/aftertrace/aftertrace/stages
            - pkg: github.com/aftertrace/aftertrace/formats
            - pkg: github.com/aftertrace/aftertrace/internal/sniff
            - pkg: github.com/aftertrace/aftertrace/internal/trace
        one-package-imports-nats:
          files: ["!$test", "!**/internal/{queue,testbed}/*.go"]
          deny:
            - pkg: github.com/nats-io
        one-package-imports-gocloud:
          files: ["!**/internal/store/*.go"]
          deny:
            - pkg: gocloud.dev
        one-package-imports-pgzip:
          files: ["!**/internal/codec/*.go"]
          deny:
            - pkg: github.com/klauspost/pgzip
        testbed-is-for-tests:
          files: ["!$test"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/internal/testbed
        peers-stay-out-of-the-binary:
          files: ["!$test", "!**/bench/peers/*.go"]
          deny:
            - pkg: github.com/go-json-experiment
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
