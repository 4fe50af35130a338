monitor: [alerts, { type: http, port: "${MONITOR_PORT:-9464}" }]
services:
  ledgers:
    type: ./postgres.js
    keyed: true
    options: { url: "${file:secrets/postgres-url}" }
    pool: { max: 4, maxTotal: 20, idleTimeoutMs: 30000 }
  counters:
    type: ./redis.js
    options: { url: "${file:secrets/redis-url}" }
    pool: { max: 2, concurrency: 100 }
  calculator:
    type: thrift
    nodes: 127.0.0.1:9090
    callTimeoutMs: 5000
