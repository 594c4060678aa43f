# Put your tables, or a MovieLens zip, in ./data, and then:
#   docker compose up                        trains at once and every night, and serves on 127.0.0.1:8000
#   docker compose up service trainer-gpu    the same on an NVIDIA GPU
# DATA, CRON, TZ, PORT and any SAGEREC_* setting but SAGEREC_HOST may go in a file named .env.
# `environment` wins over that file, so a default there is written as ${NAME-default}.
# The images' default store is /store.
name: sagerec

x-sagerec: &sagerec
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false

x-trainer: &trainer
  <<: *sagerec
  command: [schedule, /data, --cron, "${CRON:-0 3 * * *}"]
  environment:
    TZ: ${TZ:-UTC}
  volumes:
    - store:/store
    - ${DATA:-./data}:/data:ro
  healthcheck:
    test: [CMD, sagerec, versions]
    interval: 1m
    timeout: 30s
    start_period: 1m

services:
  service:
    <<: *sagerec
    build:
      context: .
      target: service
    environment:
      SAGEREC_HOST: 0.0.0.0 # inside the container; `ports` decides who can connect
      SAGEREC_PORT: ${SAGEREC_PORT:-8000}
      SAGEREC_REDIS_URL: ${SAGEREC_REDIS_URL-redis://redis:6379}
      SAGEREC_API_KEY: ${SAGEREC_API_KEY:-}
      SAGEREC_EVENTS_KEY: ${SAGEREC_EVENTS_KEY:-}
      SAGEREC_ADMIN_KEY: ${SAGEREC_ADMIN_KEY:-}
    ports:
      - 127.0.0.1:${PORT:-8000}:${SAGEREC_PORT:-8000}
    volumes:
      - store:/store # writable, because events and edits go to a SQLite file in the store
    read_only: true
    tmpfs: [/tmp]
    # Its health check is the image's, on /healthz.
    depends_on:
      redis:
        condition: service_healthy

  trainer:
    <<: *trainer
    build:
      context: .
      target: trainer

  trainer-gpu:
    <<: *trainer
    profiles: [gpu]
    build:
      context: .
      target: trainer-gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  redis:
    image: redis:8-alpine
    # Only a cache, so it saves nothing and evicts when full.
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 2s

volumes:
  store:
