# HiveServer2 as it is installed: SASL PLAIN, with any password. docs/security.md has Kerberos and HTTP.
monitor: none
services:
  hive:
    type: thrift
    nodes: ${HIVE_NODES:-127.0.0.1:10000}
    auth:
      type: plain
      username: ${HIVE_USER:-hive}
      password: ${HIVE_PASSWORD:-any}
    session: ./hive.js
    callTimeoutMs: 120000
    pool: { createTimeoutMs: 30000, validateTimeoutMs: 30000, acquireTimeoutMs: 60000 }
