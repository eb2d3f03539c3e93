"""gaps.py SLEEPERS: as gaps.c, in Python."""
import resource
import signal
import sys
import threading
import time

DEPTH, SHORTEST_GAP, WARM_UP = 30, 5000, 0.2
pauses, is_over = [], False


def end(*_):
    global is_over
    is_over = True


def voluntary_switches():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def watch_clock(clock=time.monotonic_ns):
    warm = time.monotonic() + WARM_UP
    while time.monotonic() < warm:
        pass
    print("ready", flush=True)
    switches, before = voluntary_switches(), clock()
    while not is_over:
        now = clock()
        if now - before > SHORTEST_GAP:
            earlier, switches = switches, voluntary_switches()
            now = clock()
            if switches != earlier:
                pauses.append(now - before)
        before = now


def nest(levels):
    return nest(levels - 1) if levels > 1 else watch_clock()


signal.signal(signal.SIGTERM, end)
for _ in range(int(sys.argv[1])):
    threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
nest(DEPTH)
print(*pauses, sep="\n")
