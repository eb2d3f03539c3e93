"""scenes.py SCENE: a Python program in a known state. It prints "ready", and ends with its input."""
import asyncio
import ctypes
import json
import os
import queue
import signal
import sys
import threading
import time
import zlib

ledger_lock = threading.RLock()
audit_lock = threading.RLock()
plain_lock = threading.Lock()
other_lock = threading.Lock()
never = threading.Event()


def start(name, body, *arguments):
    thread = threading.Thread(target=body, name=name, args=arguments, daemon=True)
    thread.start()
    return thread


def is_blocked(thread):
    with open("/proc/self/task/%d/schedstat" % thread.native_id) as file:
        before = file.read()
        time.sleep(0.02)
        file.seek(0)
        return file.read() == before


def settle():
    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    while not all(is_blocked(thread) for thread in others):
        pass


def ready():
    os.write(1, b"ready\n")


# Stacks of many shapes.


class Report:
    def __init__(self):
        self.render()

    def render(self):
        sorted([2, 1], key=lambda _: never.wait())


def rows():
    yield from cells()


def cells():
    yield time.sleep(1000)


async def fetch():
    await query()


async def query():
    time.sleep(1000)


async def clean_up():
    try:
        await asyncio.sleep(1000)
    finally:
        time.sleep(1000)


async def pass_on():
    await clean_up()


async def cancel():
    task = asyncio.ensure_future(pass_on())
    await asyncio.sleep(0)
    task.cancel()
    await task


def descend(depth):
    return descend(depth - 1) if depth else never.wait()


def größe_日本():
    total = (
        1
        + 2
    )
    return [
        queue.Queue().get()
        for _ in range(total)
    ]


def account():
    """Writes each other thread's stack, as Python tells it."""
    threads = {}
    for thread in threading.enumerate():
        frame, lines = sys._current_frames()[thread.ident], []
        while frame and thread is not threading.main_thread():
            code = frame.f_code
            name = getattr(code, "co_qualname", code.co_name)
            lines.append("%s %s:%d\n" % (name, code.co_filename, frame.f_lineno))
            frame = frame.f_back
        threads[thread.name] = "".join(lines)
    del threads["MainThread"]
    with open("account.json", "w") as file:
        json.dump(threads, file)


def shapes():
    sys.setrecursionlimit(20000)
    threading.stack_size(64 << 20)
    start("method", Report)
    start("generator", lambda: list(rows()))
    start("coroutine", lambda: asyncio.run(fetch()))
    start("cancelled", lambda: asyncio.run(cancel()))
    start("deep", descend, 9000)
    start("wide é", größe_日本)
    vars(start("has a dictionary", never.wait))
    settle()
    account()


# Waits.


def take_both(first, second, barrier):
    with first:
        barrier.wait()
        with second:
            pass


def cross(first, second):
    barrier = threading.Barrier(2)
    start("post", take_both, first, second, barrier)
    last = start("audit", take_both, second, first, barrier)
    settle()
    return last


def rlocks():
    cross(ledger_lock, audit_lock)


def locks():
    last = cross(plain_lock, other_lock)
    ready()
    last.join()


def handled():
    signal.signal(signal.SIGUSR1, lambda *_: plain_lock.release())
    plain_lock.acquire()
    waiter = start("waiter", plain_lock.acquire)
    settle()
    ready()
    waiter.join()


def abandoned():
    start("leaver", ledger_lock.acquire).join()
    threading.stack_size(32 << 20)  # else it would get the leaver's stack, and so its identity
    start("waiter", ledger_lock.acquire)
    settle()


def hold():
    with ledger_lock:
        time.sleep(1000)


def held():
    start("holder", hold)
    settle()
    start("waiter", hold)
    settle()


def take_in_order():
    while True:
        with ledger_lock, audit_lock, plain_lock:
            time.sleep(0.001)


def turns():
    for _ in range(4):
        start("taker", take_in_order)


def gil_deadlock():
    mutex = ctypes.create_string_buffer(64)
    releases, keeps = ctypes.CDLL(None), ctypes.PyDLL(None)
    has_mutex = threading.Event()

    def wants_gil():
        releases.pthread_mutex_lock(mutex)
        has_mutex.set()
        while True:
            time.sleep(0.01)

    start("caller", wants_gil)
    has_mutex.wait()
    ready()
    keeps.pthread_mutex_lock(mutex)


def blocked_loop():
    start("loop", lambda: asyncio.run(fetch()))
    settle()


def idle():
    jobs = queue.Queue()
    for number in range(4):
        start("worker-%d" % number, jobs.get)
    start("loop", lambda: asyncio.run(asyncio.sleep(1000)))
    start("watcher", never.wait)
    settle()


# Work.


def a1():
    return a2() + a2()


def a2():
    return 1


def b1():
    return sum(b2())


def b2():
    yield b3()
    yield b3()


def b3():
    return 2


def c1():
    return min((1, 2), key=c2)


def c2(number):
    return number


def calls():
    while True:
        a1()
        b1()
        c1()


def busy():
    start("busy", calls)


def crunch():
    while True:
        pass


def contended():
    for number in range(3):
        start("cruncher-%d" % number, crunch)


def pack(data):
    return zlib.compress(data, 9)


def packing():
    data = os.urandom(1 << 16).hex().encode()
    start("packer", lambda: any(not pack(data) for _ in iter(int, 1)))


def churn():
    """Each function is freed before the next is made, and most take over its address."""
    for number in iter(lambda: time.monotonic_ns() % 1000, -1):
        space = {}
        source = "def in{0}():\n for _ in range(20000): pass\ndef out{0}(): in{0}()\nout{0}()"
        exec(source.format(number), space)
        space.clear()


def churning():
    start("churner", churn)


def namesakes():
    for path in "/one/jobs.py", "/two/jobs.py", "/two/mail.py":
        space = {"time": time}
        exec(compile("def work(): time.sleep(1000)", path, "exec"), space)
        start("worker", space["work"])
    settle()


def in_child():
    time.sleep(0.2)


def forks():
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()


def nests():
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    time.sleep(0.1)
    module.run_string(module.create(), "import time\ndef nested(): time.sleep(0.2)\nnested()")


def corrupt():
    """A blocked function's code gets a type that is none."""

    def victim(wait, *arguments):
        wait(*arguments)

    start("victim", victim, time.sleep, 1000)
    start("waiting victim", victim, never.wait)
    start("bystander", never.wait)
    settle()
    header = object().__sizeof__()
    ctypes.c_void_p.from_address(id(victim.__code__) + header - 8).value = 8


def crash():
    ready()
    os.read(0, 1)
    ctypes.string_at(8)


globals()[sys.argv[1]]()
ready()
os.read(0, 1)
os._exit(0)
