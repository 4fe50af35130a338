services:
  # Two nodes as one pool. `add` is safe to repeat, so a call on a node that dies moves to the other.
  calculator:
    type: thrift
    nodes: ["127.0.0.1:${FIRST_PORT}", "127.0.0.1:${SECOND_PORT}"]
    idempotent: [add]
    pool: { min: 1, max: 12, idleTimeoutMs: 1500 }

  # A pool of its own, so that a burst on the other cannot starve it.
  billing:
    type: thrift
    nodes: ["127.0.0.1:${SECOND_PORT}"]
    pool: { max: 3, idleTimeoutMs: 1500 }
