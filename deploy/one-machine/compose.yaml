# A whole site in one container; see docs/deploying.md. Secrets and settings go in .env beside this file.
name: actionstream-site

services:
  site:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [run, --host, 0.0.0.0, --port, "8470"]
    environment:
      ACTIONSTREAM_DATA: /data
    env_file:
      - path: .env
        required: false
    ports: [127.0.0.1:8470:8470]
    volumes: [data:/data]
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 30s
    logging:
      driver: local # which rotates its files
    healthcheck:
      test: [CMD, actionstream, status]
      interval: 2m # each check takes a second of CPU
      timeout: 30s
      retries: 2
      start_period: 60s

volumes:
  data:
