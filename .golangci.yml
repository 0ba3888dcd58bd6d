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
        - (*github.com/aftertrace/aftertrace/formats/internal/read/sniff.Content).Close
    depguard:
      rules:
        formats-know-no-store-and-no-queue:
          files: ["!$test", "**/formats/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/pipeline
            - pkg: github.com/aftertrace/aftertrace/stages
            - pkg: github.com/aftertrace/aftertrace/bench
            - pkg: github.com/aftertrace/aftertrace/internal/storage
            - pkg: github.com/aftertrace/aftertrace/internal/fleet
            - pkg: github.com/aftertrace/aftertrace/internal/runs
        pipeline-knows-no-stage-and-no-format:
          files: ["!$test", "**/pipeline/*.go"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/stages
            - pkg: github.com/aftertrace/aftertrace/formats
            - pkg: github.com/aftertrace/aftertrace/pipeline/worker
            - pkg: github.com/aftertrace/aftertrace/internal/fleet
            - pkg: github.com/aftertrace/aftertrace/internal/runs
        the-worker-and-the-fleet-know-no-stage:
          files: ["!$test", "**/pipeline/worker/**", "**/internal/fleet/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/stages
            - pkg: github.com/aftertrace/aftertrace/bench
            - pkg: github.com/aftertrace/aftertrace/internal/runs
        stages-and-runs-know-no-worker:
          files: ["!$test", "**/stages/**", "**/internal/runs/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/pipeline/worker
            - pkg: github.com/aftertrace/aftertrace/bench
        runs-know-no-fleet:
          files: ["!$test", "**/internal/runs/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/internal/fleet
        grouping-and-reports-know-no-store:
          files: ["!$test", "**/internal/runs/*.go", "**/internal/runs/{diff,report}/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/pipeline
            - pkg: github.com/aftertrace/aftertrace/internal/storage
            - pkg: github.com/aftertrace/aftertrace/internal/sidefolder
            - pkg: github.com/aftertrace/aftertrace/internal/runs/catalogue
        combine-knows-only-summaries:
          files: ["!$test", "**/internal/combine/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/pipeline
            - pkg: github.com/aftertrace/aftertrace/internal/storage
            - pkg: github.com/aftertrace/aftertrace/internal/fleet
            - pkg: github.com/aftertrace/aftertrace/internal/runs
        compress-storage-and-producer-know-nothing-above-them:
          files: ["!$test", "**/internal/{compress,storage,producer}/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/formats
            - pkg: github.com/aftertrace/aftertrace/pipeline
            - pkg: github.com/aftertrace/aftertrace/stages
            - pkg: github.com/aftertrace/aftertrace/bench
            - pkg: github.com/aftertrace/aftertrace/internal/fleet
            - pkg: github.com/aftertrace/aftertrace/internal/runs
        one-package-imports-nats:
          files: ["!$test", "!**/internal/fleet/queue/*.go", "!**/internal/testkit/**"]
          deny:
            - pkg: github.com/nats-io
        one-package-imports-gocloud:
          files: ["!**/internal/storage/store/*.go"]
          deny:
            - pkg: gocloud.dev
        one-package-imports-parquet:
          files: ["!**/internal/events/parquetfile/*.go"]
          deny:
            - pkg: github.com/parquet-go
        one-family-imports-pgzip:
          files: ["!**/internal/compress/**"]
          deny:
            - pkg: github.com/klauspost/pgzip
        test-servers-are-for-tests:
          files: ["!$test", "!**/internal/testkit/**"]
          deny:
            - pkg: github.com/aftertrace/aftertrace/internal/testkit/testbed
            - pkg: github.com/aftertrace/aftertrace/internal/testkit/sketch
            - pkg: github.com/aftertrace/aftertrace/internal/testkit/browser
            - pkg: github.com/aftertrace/aftertrace/internal/testkit/cataloguetest
        one-package-streams-json:
          files: ["!$test", "!**/bench/peers/*.go", "!**/internal/display/*.go"]
          deny:
            - pkg: github.com/go-json-experiment
formatters:
  enable:
    - gofmt
    - golines
  settings:
    golines:
      max-len: 120
      reformat-tags: false
      chain-split-dots: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
