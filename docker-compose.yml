# docs/operations.md says how to make the three passwords. None has a default.
name: luduan

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: { driver: local }

x-luduan: &luduan
  <<: *hardened
  image: luduan:local
  pull_policy: never
  user: "10001:10001"
  init: true
  depends_on: [redis]

services:
  redis:
    <<: *hardened
    image: redis:7.2-alpine
    user: "999:1000"
    # It saves nothing, so no sample or archive password reaches its disk.
    # Workers get an account that cannot read or write the no-match index.
    command: >-
      redis-server --save "" --maxmemory 1gb --maxmemory-policy noeviction
      --requirepass "${REDIS_PASSWORD:?see docs/operations.md}"
      --user worker on ">${WORKER_PASSWORD:?see docs/operations.md}" "~luduan:fleet:*"
      +ping +eval +evalsha +multi +exec +set +getdel +del +unlink +pttl +pexpire
      +sadd +srem +hget +hset +hkeys +llen +lpop +rpush +blpop +brpop
    networks: [workers, control]

  worker:
    <<: *luduan
    command: worker --jobs ${WORKER_JOBS:-2} --metrics-host 0.0.0.0 --metrics-port 9540
    environment:
      LUDUAN_REDIS: redis://worker:${WORKER_PASSWORD}@redis
    volumes: [/var/tmp]
    stop_grace_period: 90s
    networks: [workers]

  orchestrator:
    <<: *luduan
    build: .
    command: serve --host 0.0.0.0 --port 8000
    environment:
      LUDUAN_REDIS: redis://:${REDIS_PASSWORD}@redis
      LUDUAN_LOG: info
    volumes: ["runs:/data", /var/tmp]
    ports: ["127.0.0.1:8000:8000"]
    networks: [control, front]

  prometheus:
    <<: *hardened
    image: prom/prometheus:v2.53.4
    user: "65534:65534"
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    networks: [workers, front]

  grafana:
    <<: *hardened
    image: grafana/grafana:11.6.0
    user: "472:472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/operations.md}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    tmpfs: [/tmp]
    ports: ["127.0.0.1:3000:3000"]
    networks: [front]

networks:
  workers: { internal: true } # no route out, and none to the orchestrator
  control: { internal: true }
  front: {}

volumes:
  runs: {}
  prometheus: {}
  grafana: {}
