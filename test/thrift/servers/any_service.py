"""Serves any compiled service on the stock Python runtime, framed, on loopback.

It invents calls from the compiler's own description of each method, with every field filled, and prints them as JSON
in the forms that millpond documents. As each arrives it prints whether it was equal, and gives the invented answer.
Given `handlerFile`, it serves the TestHandler of Apache's cross-language tests instead.
"""
import ast
import importlib
import json
import logging
import os
import random
import sys
import threading
import time
from types import SimpleNamespace

options = json.loads(sys.argv[1])
sys.path.insert(0, options["generated"])
logging.disable()

from thrift.protocol import TBinaryProtocol, TCompactProtocol
from thrift.server import TServer
from thrift.Thrift import TException, TType
from thrift.transport import TSocket, TTransport

BITS = {TType.BYTE: 8, TType.I16: 16, TType.I32: 32, TType.I64: 64}
DEEPEST = 12
rng = random.Random(options["protocol"])
service = importlib.import_module(options["module"])


def fields_of(cls):
    return [field for field in cls.thrift_spec if field]


def invent(kind, spec, depth=0):
    """A Python value, and the same for JSON."""
    if kind == TType.BOOL:
        return (rng.random() < 0.5,) * 2
    if kind in BITS:
        bound = 2 ** (rng.choice([BITS[kind], rng.randint(1, BITS[kind])]) - 1)
        number = rng.choice([-bound, bound - 1, rng.randrange(-bound, bound)])
        return number, {"$i64": str(number)} if kind == TType.I64 else number
    if kind == TType.DOUBLE:
        return (rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300),) * 2
    if kind == TType.STRING and spec == "BINARY":
        data = rng.randbytes(rng.randrange(40))
        return data, {"$bytes": data.hex()}
    if kind == TType.STRING:
        letters = rng.choice(["abc xyz", "aé東😀\0\ufffd"])
        return (rng.choice(["".join(rng.choices(letters, k=rng.randrange(40)))] * 8 + ["__proto__", "constructor"]),) * 2
    if kind == TType.STRUCT:
        fields = fields_of(spec[0])
        if spec[0].__name__ in options["unions"]:
            fields = [rng.choice(fields)]
        made = {field[2]: invent(field[1], field[3], depth + 1) for field in fields}
        return spec[0](**{name: pair[0] for name, pair in made.items()}), {name: pair[1] for name, pair in made.items()}
    size = 0 if depth > DEEPEST else rng.randint(1, 2)
    items = [invent(spec[0], spec[1], depth + 1) for _ in range(size)]
    if kind == TType.LIST:
        return [item[0] for item in items], [item[1] for item in items]
    if spec[0] == TType.LIST:
        # Python cannot read a map keyed by lists, which the Hive metastore has, unless it is empty.
        return {}, []
    shown = dict(items)
    if kind == TType.SET:
        members = set(shown)
        return members, [shown[member] for member in members]
    values = {key: invent(spec[2], spec[3], depth + 1) for key in shown}
    if spec[1] == "BINARY" or spec[0] == TType.DOUBLE:
        as_json = [[shown[key], pair[1]] for key, pair in values.items()]
    else:
        as_json = {key: pair[1] for key, pair in values.items()}
    return {key: pair[0] for key, pair in values.items()}, as_json


def invent_calls():
    """For each method, inherited ones included: a call that succeeds, and one for each of its exceptions."""
    for iface in service.Iface.__mro__[:-1]:
        module = sys.modules[iface.__module__]
        for name, function in vars(iface).items():
            if name.startswith("__"):
                continue
            by_name = {field[2]: field for field in fields_of(getattr(module, f"{name}_args"))}
            parameters = [by_name[key] for key in function.__code__.co_varnames[1:]]
            replies = fields_of(getattr(module, f"{name}_result", SimpleNamespace(thrift_spec=())))
            for reply in replies if replies and replies[0][0] == 0 else [None, *replies]:
                args = [invent(field[1], field[3]) for field in parameters]
                answer, shown = invent(reply[1], reply[3]) if reply else (None, None)
                call = {"method": name, "args": [arg[1] for arg in args]}
                if reply:
                    call.update(answer=shown, thrown=type(answer).__name__ if reply[0] else None)
                yield SimpleNamespace(name=name, args=[arg[0] for arg in args], answer=answer, shown=call)


class Scripted:
    def __init__(self, calls):
        self.calls = iter(calls)

    def __getattr__(self, name):
        def method(*args):
            call = next(self.calls)
            print("equal" if (name, list(args)) == (call.name, call.args) else f"{name} got {args!a}", flush=True)
            if call.shown.get("thrown"):
                raise call.answer
            return call.answer

        return method


def apaches_handler():
    """Only the class is taken, since the rest of its file listens on every address."""
    with open(options["handlerFile"]) as file:
        found = [node for node in ast.parse(file.read()).body if getattr(node, "name", "") == "TestHandler"]
    names = {**vars(service), "options": SimpleNamespace(verbose=0), "time": time, "TException": TException}
    exec(compile(ast.Module(found, []), options["handlerFile"], "exec"), names)
    return names["TestHandler"]()


calls = [] if "handlerFile" in options else list(invent_calls())


class Listener(TSocket.TServerSocket):
    def listen(self):
        super().listen()
        print(json.dumps({"port": self.handle.getsockname()[1], "calls": [call.shown for call in calls]}), flush=True)


binary = options["protocol"] == "binary"
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
TServer.TThreadedServer(
    service.Processor(Scripted(calls) if calls else apaches_handler()),
    Listener(host="127.0.0.1", port=0),
    TTransport.TFramedTransportFactory(),
    TBinaryProtocol.TBinaryProtocolFactory() if binary else TCompactProtocol.TCompactProtocolFactory(),
    daemon=True,
).serve()
