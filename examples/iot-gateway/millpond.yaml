services:
  sensors:
    type: griddb
    nodes: ${GRIDDB_NODES}
    sqlPort: ${GRIDDB_SQL_PORT:-20001}
    clusterName: ${GRIDDB_CLUSTER}
    username: ${GRIDDB_USERNAME}
    password: ${GRIDDB_PASSWORD}
    # A device would rather hear "try again" than wait.
    callTimeoutMs: 5000
    pool: { min: 5, max: 20, idleTimeoutMs: 30000, maxWaiting: 20000 }
