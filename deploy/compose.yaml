# One sidecar, and two workspaces that share its queue:
#   docker compose -f deploy/compose.yaml up --build -d
#   docker compose -f deploy/compose.yaml exec workspace tollrun admission run --resource build -- sleep 5
name: tollrun

services:
  tollrund:
    build:
      context: ..
      dockerfile: deploy/Containerfile
      target: sidecar
    command: [--metrics-addr, ":9477"]
    restart: unless-stopped
    pid: host
    cgroup: host
    cap_drop: [ALL]
    # SYS_ADMIN loads the tracer. BPF and PERFMON would do, but Docker 20.10 refuses those names.
    cap_add: [SYS_ADMIN, KILL, SYS_PTRACE, DAC_OVERRIDE]
    security_opt:
      - no-new-privileges=true
      # The default profiles keep a container from other containers' processes and cgroups.
      - apparmor=unconfined
      - label=disable
    read_only: true
    oom_score_adj: -900
    ports: ["127.0.0.1:9477:9477"]
    volumes:
      - /sys/fs/cgroup:/sys/fs/cgroup
      - socket:/run/tollrun
      - state:/var/lib/tollrun
      - ./config.toml:/etc/tollrun/config.toml:ro

  workspace:
    build:
      context: ..
      dockerfile: deploy/Containerfile
      target: workspace
    depends_on: [tollrund]
    init: true
    cap_drop: [ALL]
    deploy:
      replicas: 2
      resources:
        limits:
          memory: 4G
    volumes:
      - socket:/run/tollrun:ro

volumes:
  socket:
  state:
