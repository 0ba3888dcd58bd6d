# A small fleet on one machine: docker compose -f deploy/compose.yaml up --build
# It stores the traces in $TRACES, by default the example, in the bucket "traces" at http://127.0.0.1:8333.
name: aftertrace

x-aftertrace: &aftertrace
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  depends_on: [nats, s3]
  volumes: ["${TRACES:-../examples/traces}:/profiles:ro"]
  environment:
    AFTERTRACE_NATS: nats://nats:4222
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: example
    AWS_SECRET_ACCESS_KEY: example-secret

services:
  nats:
    image: nats:2
    command: [--config, /etc/nats/aftertrace.conf]
    volumes: [nats:/data, ./nats.conf:/etc/nats/aftertrace.conf:ro]
    ports: ["127.0.0.1:4222:4222"]

  s3:
    image: chrislusf/seaweedfs
    command: [server, -s3, -dir=/data, -master.volumeSizeLimitMB=1024]
    environment:
      AWS_ACCESS_KEY_ID: example
      AWS_SECRET_ACCESS_KEY: example-secret
    volumes: [s3:/data]
    ports: ["127.0.0.1:8333:8333"]

  watch:
    <<: *aftertrace
    command: ["watch", "/profiles"]

  worker:
    <<: *aftertrace
    command: ["worker", "--root", "/profiles", "--to", "s3://traces?endpoint=http://s3:8333&use_path_style=true", "--metrics-addr", ":9464"]
    stop_grace_period: 30s
    deploy:
      replicas: 2
      resources:
        limits: {cpus: "2", memory: 2g}

volumes:
  nats:
  s3:
