# Two replicas behind a proxy, on PostgreSQL and three Qdrant nodes. See docs/deploy.md.
name: longrecall-cluster

services:
  proxy:
    image: nginx:1.28.0-alpine
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["./proxy.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      longrecall: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8765/readyz"]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  longrecall:
    extends: {file: services.yaml, service: longrecall}
    deploy: {replicas: 2}
    environment:
      LONGRECALL_DATABASE_URL: postgresql://longrecall@postgres/longrecall
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?deploy/up makes it}
      LONGRECALL_QDRANT_SHARDS: 6
      LONGRECALL_QDRANT_COPIES: 2
    # The collection is spread over the nodes that have joined when it is made.
    depends_on:
      postgres: {condition: service_healthy}
      qdrant-1: {condition: service_healthy}
      qdrant-2: {condition: service_healthy}
      qdrant-3: {condition: service_healthy}

  postgres:
    image: postgres:15.18-bookworm
    environment:
      POSTGRES_USER: longrecall
      POSTGRES_PASSWORD: *password
    networks: [stores]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # By TCP, since the server that sets up a new volume listens on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, longrecall]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  qdrant-1:
    <<: &node
      extends: {file: services.yaml, service: qdrant}
      environment: {QDRANT__CLUSTER__ENABLED: "true"}
    command: ./qdrant --uri http://qdrant-1:6335
    volumes: ["qdrant-1:/qdrant/storage"]

  # These do not wait until the first is healthy: after a restart it needs them for its quorum.
  # Only a new node waits, until the first one listens, since it would exit if it could not join.
  qdrant-2:
    <<: *node
    entrypoint: &join
      - bash
      - -c
      - |
        until [ -f storage/raft_state.json ] || (</dev/tcp/qdrant-1/6335) 2>/dev/null; do sleep 1; done
        exec ./qdrant --bootstrap http://qdrant-1:6335 "$$@"
      - join
    command: --uri http://qdrant-2:6335
    volumes: ["qdrant-2:/qdrant/storage"]

  qdrant-3:
    <<: *node
    entrypoint: *join
    command: --uri http://qdrant-3:6335
    volumes: ["qdrant-3:/qdrant/storage"]

networks:
  stores: {internal: true}

volumes:
  postgres:
  qdrant-1:
  qdrant-2:
  qdrant-3:
