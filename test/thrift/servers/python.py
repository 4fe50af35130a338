"""The Lab service on the stock Python runtime: a thread for each connection, or a fixed number of workers."""
import collections
import json
import logging
import os
import sys
import threading
import time

options = json.loads(sys.argv[1])
sys.path.insert(0, options["generated"])
logging.disable()

from lab import Lab, ttypes
from thrift.protocol import TBinaryProtocol, TCompactProtocol
from thrift.server import TServer
from thrift.TMultiplexedProcessor import TMultiplexedProcessor
from thrift.transport import TSocket, TTransport


class Handler:
    counts = collections.Counter()
    lock = threading.Lock()

    def whoami(self):
        return options["name"]

    def add(self, a, b):
        if options["delayMicros"]:
            time.sleep(options["delayMicros"] / 1e6)
        return a + b

    def echo(self, text):
        return text

    def mirror(self, value):
        return value

    def sleep(self, ms):
        time.sleep(ms / 1000)
        return ms

    def refuse(self, code):
        raise ttypes.Refusal(code) if code else RuntimeError("out of order")

    def bump(self, key):
        with self.lock:
            self.counts[key] += 1
            return self.counts[key]

    note = bump

    def count(self, key):
        return self.counts[key]

    def getItems(self, count):
        tags = ["first tag", "second tag", "third tag"]
        return [
            ttypes.Item(i, f"item number {i} of the collection", i / 4, 1_700_000_000_000 + i, i % 2 == 0, tags)
            for i in range(count)
        ]

    def putItems(self, items):
        return len(items)

    def getBlob(self, size):
        return b"x" * size

    def putBlob(self, blob):
        return len(blob)


class Listener(TSocket.TServerSocket):
    def listen(self):
        super().listen()
        print("ready", flush=True)


processor = Lab.Processor(Handler())
if options.get("multiplexedName"):
    plain, processor = processor, TMultiplexedProcessor()
    processor.registerProcessor(options["multiplexedName"], plain)
framed = options["transport"] == "framed"
binary = options["protocol"] == "binary"
server = (TServer.TThreadPoolServer if options.get("workers") else TServer.TThreadedServer)(
    processor,
    Listener(host="127.0.0.1", port=options["port"]),
    TTransport.TFramedTransportFactory() if framed else TTransport.TBufferedTransportFactory(),
    TBinaryProtocol.TBinaryProtocolFactory() if binary else TCompactProtocol.TCompactProtocolFactory(),
    daemon=True,
)
if options.get("workers"):
    server.setNumThreads(options["workers"])
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
server.serve()
