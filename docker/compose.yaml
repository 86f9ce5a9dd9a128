# ns-3 in one container and the training in another; docs/install.md explains it.
#
#   docker compose -f docker/compose.yaml run --rm train
#   docker compose -f docker/compose.yaml up simulator      # alone, for a client outside Docker

x-full: &full
  build: { context: .., dockerfile: docker/Dockerfile, target: full }
  platform: linux/amd64 # the only one that ns-3's wheel runs on
  init: true

services:
  # Makes the keys, once.
  keys:
    <<: *full
    command: [sh, -c, "[ -e /data/host.key ] || v2xlab keys /data"]
    volumes: [keys:/data] # the image's one folder that any user may write

  simulator:
    <<: *full
    command: [v2xlab, host, --bind, "0.0.0.0:5600", --keys, /keys]
    ports: ["127.0.0.1:5600:5600"] # this machine only; name another address to serve other hosts
    volumes: [keys:/keys:ro]
    depends_on:
      keys: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5600"]
      interval: 2s
      start_period: 5m

  train:
    build: { context: .., dockerfile: docker/Dockerfile, target: fallback }
    init: true
    user: root # to write to the folder of runs
    command: [v2xlab, train, platoon, --agent, cmaddpg, --minutes, "3", --radio, ns3, --mobility, kinematic,
              --set, "remote=simulator:5600", --set, remote_keys=/keys]
    volumes: [keys:/keys:ro, ../runs:/data/runs]
    depends_on:
      simulator: { condition: service_healthy }

volumes:
  keys:
