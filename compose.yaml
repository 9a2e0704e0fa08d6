# POSTGRES_PASSWORD=... docker compose up, and then `docker compose logs setup` has the first password.
# The console is at https://localhost:8443. Port 8000 only redirects there, and serves /ca.crt.
x-moorage: &moorage
  build: .
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgresql://moorage:${POSTGRES_PASSWORD:?Choose one of letters and digits}@postgres/moorage
    REDIS_URL: redis://valkey
    MOORAGE_URL: ${MOORAGE_URL:-https://localhost:8443}
    MOORAGE_LOG_FORMAT: json
  # The home holds the keys, which all replicas must share.
  volumes: [home:/var/lib/moorage, cache:/var/cache/moorage]
  depends_on:
    setup: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment: {POSTGRES_USER: moorage, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: [database:/var/lib/postgresql]
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1], interval: 2s, retries: 30}
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""]
    healthcheck: {test: [CMD, valkey-cli, ping], interval: 2s, retries: 30}
  setup:
    <<: *moorage
    command: [setup]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      valkey: {condition: service_healthy}
  web:
    <<: *moorage
    command: [web]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8443:8443"]
  worker:
    <<: *moorage
    command: [worker]
    deploy: {replicas: 2}
  watch:
    <<: *moorage
    command: [watch]
    deploy: {replicas: 2}

volumes: {home: {}, cache: {}, database: {}}
