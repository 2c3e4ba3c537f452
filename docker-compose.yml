# `docker compose up` clusters generated points across the workers, and leaves the result in ./data.
# docs/cluster.md shows how to add workers and how to run your own file.
name: peermeans

x-peermeans: &peermeans
  build: .
  user: ${PEERMEANS_USER:-1000:1000} # must be able to write to ./data
  init: true
  shm_size: 1g
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [cluster]
  environment:
    PEERMEANS_ZOOKEEPER: zookeeper:2181
    PEERMEANS_SECRET_FILE: /run/peermeans/secret

services:
  zookeeper:
    image: zookeeper:3.9.3
    user: zookeeper
    networks: [cluster]
    environment:
      ZOO_ADMINSERVER_ENABLED: "false"
      ZOO_AUTOPURGE_PURGEINTERVAL: "1"
    healthcheck:
      test: [CMD, zkServer.sh, status]
      interval: 3s
      timeout: 10s
      retries: 20

  # Makes the shared secret and the sample input, once.
  setup:
    <<: *peermeans
    volumes: ["secret:/run/peermeans", "./data:/data"]
    command:
      - sh
      - -ec
      - |
        test -s "$$PEERMEANS_SECRET_FILE" ||
          (umask 077; python -c "import secrets; print(secrets.token_hex(32))" > "$$PEERMEANS_SECRET_FILE")
        test -e sample.npy || peermeans generate sample.npy --points 200000 --dimensions 16 --clusters 24

  worker:
    <<: *peermeans
    volumes: ["secret:/run/peermeans:ro", "./data:/data:ro"]
    command: [peermeans, agent, --port, "7400"]
    restart: on-failure
    deploy:
      replicas: ${WORKERS:-3}
    depends_on:
      zookeeper: {condition: service_healthy}
      setup: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection((socket.gethostname(), 7400), 3).recv(1)"]
      interval: 3s
      timeout: 5s
      retries: 10

  # The supervisor, with rank 0 beside it.
  job:
    <<: *peermeans
    volumes: ["secret:/run/peermeans:ro", "./data:/data"]
    command: [peermeans, fit, sample.npy, -k, "24", --ranks, "${RANKS:-4}", --agents, "${WORKERS:-3}"]
    depends_on:
      worker: {condition: service_healthy}

networks:
  cluster:
    internal: true # MPI's own traffic is not authenticated, so nothing else may reach it

volumes:
  secret:
