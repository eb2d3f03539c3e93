package shop;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Scenes NAME: sets up a scene, says "ready", and ends with its input. It is Java 8. */
public class Scenes {
    interface Task {
        void run() throws Exception;
    }

    static class Ledger {}

    static class Audit {}

    static final List<Thread> started = new ArrayList<>();
    static final CountDownLatch warmedUp = new CountDownLatch(1);
    static volatile Object sink;

    static Thread start(String name, Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception exception) {
                exception.printStackTrace();
                System.exit(1);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        started.add(thread);
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws Exception {
        while (thread.getState() != state)
            Thread.sleep(2);
    }

    /** Until each has been in one native call or lock for a while. */
    static void awaitStillness() throws Exception {
        for (int calm = 0; calm < 3; Thread.sleep(20)) {
            calm++;
            for (Thread thread : started) {
                StackTraceElement[] stack = thread.getStackTrace();
                if (thread.getState() == Thread.State.RUNNABLE
                    && (stack.length == 0 || !stack[0].getMethodName().matches(".*[aA]ccept0?")))
                    calm = 0;
            }
        }
    }

    static void rest() throws Exception {
        Thread.sleep(Long.MAX_VALUE / 4);
    }

    static int outer(int turn, Task last) throws Exception {
        return middle(turn, last) + 1;
    }

    static int middle(int turn, Task last) throws Exception {
        return inner(turn + 1, last) * 3;
    }

    static int inner(int turn, Task last) throws Exception {
        last.run();
        return turn;
    }

    static class Nap implements Task {
        long length;

        public void run() {
            /* No branch, which would throw the compiled code away when it is first taken. */
            LockSupport.parkNanos(length);
        }
    }

    /** Parks in compiled code, with inlined calls. */
    static void parkCompiled() throws Exception {
        Nap nap = new Nap();
        for (int round = 0; round < 300; round++)
            for (int turn = 0; turn < 2000; turn++) {
                nap.length = turn % 500 == 0 ? 1 : 0;
                outer(turn, nap);
            }
        nap.length = Long.MAX_VALUE / 4;
        warmedUp.countDown();
        outer(0, nap);
    }

    static void descend(int depth, Task bottom) throws Exception {
        if (depth > 0)
            descend(depth - 1, bottom);
        else
            bottom.run();
    }

    static void shapes() throws Exception {
        start("sleeper with a long name: ünï 名前 \uD83D\uDE00", Scenes::rest);
        start("compiled", Scenes::parkCompiled);
        start("deep", () -> descend(300, Scenes::rest));
        start("reflective", () -> Scenes.class.getDeclaredMethod("rest").invoke(null));
        start("latched", new CountDownLatch(1)::await);
        start("acceptor", new ServerSocket(0, 1, InetAddress.getLoopbackAddress())::accept);
        start("waiter", () -> {
            Object event = new Object();
            synchronized (event) {
                event.wait();
            }
        });
        warmedUp.await();
        awaitStillness();
    }

    static native void callBack();

    static void calledBack() throws Exception {
        rest();
    }

    static void takeBoth(Object first, Object second, CountDownLatch both) throws Exception {
        synchronized (first) {
            both.countDown();
            both.await();
            synchronized (second) { // takes the second
                sink = second;
            }
        }
    }

    static void lockBoth(Lock first, Lock second, CountDownLatch both) throws Exception {
        first.lock();
        both.countDown();
        both.await();
        second.lock(); // locks the second
    }

    static void monitors() throws Exception {
        Object ledger = new Ledger(), audit = new Audit();
        CountDownLatch both = new CountDownLatch(2);
        Thread post = start("post", () -> takeBoth(ledger, audit, both));
        await(start("scan", () -> takeBoth(audit, ledger, both)), Thread.State.BLOCKED);
        await(post, Thread.State.BLOCKED);
        for (int i = 0; i < 3; i++)
            await(start("behind-" + i, () -> takeBoth(ledger, audit, both)), Thread.State.BLOCKED);
    }

    static void locks(Lock one, Lock other) throws Exception {
        CountDownLatch both = new CountDownLatch(2);
        start("post", () -> lockBoth(one, other, both));
        start("scan", () -> lockBoth(other, one, both));
        awaitStillness();
    }

    /** One thread has been notified, but cannot leave wait(). */
    static void notified(long delay) throws Exception {
        Object ledger = new Ledger(), audit = new Audit();
        await(start("post", () -> {
            synchronized (ledger) {
                synchronized (audit) {
                    audit.wait();
                }
            }
        }), Thread.State.WAITING);
        Thread.sleep(delay);
        await(start("scan", () -> {
            synchronized (audit) {
                audit.notify();
                synchronized (ledger) {
                    sink = ledger;
                }
            }
        }), Thread.State.BLOCKED);
    }

    static void abandoned() throws Exception {
        Lock lock = new ReentrantLock();
        start("careless", lock::lock).join();
        await(start("post", lock::lock), Thread.State.WAITING);
    }

    static void timed() throws Exception {
        Lock one = new ReentrantLock(), other = new ReentrantLock();
        CountDownLatch both = new CountDownLatch(2);
        start("post", () -> lockBoth(one, other, both));
        start("scan", () -> {
            other.lock();
            both.countDown();
            both.await();
            one.tryLock(1, TimeUnit.HOURS);
        });
        awaitStillness();
    }

    static void writeAudit() throws Exception {
        Thread.sleep(20);
    }

    static void contend(boolean usesMonitor) {
        Object ledger = new Ledger();
        Lock lock = new ReentrantLock();
        for (int i = 0; i < 6; i++)
            start("clerk-" + i, () -> {
                for (;; Thread.sleep(1)) {
                    if (usesMonitor) {
                        synchronized (ledger) {
                            writeAudit();
                        }
                    } else {
                        lock.lock();
                        writeAudit();
                        lock.unlock();
                    }
                }
            });
    }

    static void idle() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(12);
        for (int i = 0; i < 12; i++)
            pool.submit(() -> {});
        Executors.newScheduledThreadPool(2).scheduleAtFixedRate(() -> {}, 0, 1, TimeUnit.SECONDS);
        start("acceptor", new ServerSocket(0, 1, InetAddress.getLoopbackAddress())::accept);
        awaitStillness();
    }

    static List<Object[]> hoard(int count) {
        List<Object[]> kept = new ArrayList<>();
        while (kept.size() < count)
            kept.add(new Object[] {new Object(), new Object()});
        return kept;
    }

    /** Most of the time goes in full collections. */
    static void collect() {
        Object kept = hoard(300000);
        start("allocator", () -> {
            for (;;)
                sink = new Object[] {kept, new byte[64]};
        });
        start("collector", () -> {
            for (;; Thread.sleep(2))
                System.gc();
        });
    }

    /** Each lock is made just after a collection, and so at the same address. */
    static void reuse() throws Exception {
        for (String name : new String[] {"first", "second"}) {
            Thread.sleep(300);
            System.gc();
            Lock lock = new ReentrantLock();
            await(start(name + "-holder", () -> {
                lock.lock();
                if (name.equals("first"))
                    outer(0, Scenes::rest);
                descend(0, Scenes::rest);
            }), Thread.State.TIMED_WAITING);
            await(start(name + "-waiter", lock::lock), Thread.State.WAITING);
        }
    }

    static void virtual() throws Exception {
        Runnable task = () -> {
            try {
                descend(40, () -> {
                    Thread.sleep(5);
                    Load.spin();
                });
            } catch (Exception exception) {
                exception.printStackTrace();
            }
        };
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        Thread.sleep(200);
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
        case "shapes": shapes(); break;
        case "monitors": monitors(); break;
        case "shapes-and-locks": shapes(); monitors(); break;
        case "locks": locks(new ReentrantLock(), new ReentrantLock(true)); break;
        case "write-locks":
            locks(new ReentrantReadWriteLock().writeLock(), new ReentrantReadWriteLock().writeLock());
            break;
        case "notified": notified(0); break;
        case "abandoned": abandoned(); break;
        case "timed": timed(); break;
        case "busy-monitor": contend(true); break;
        case "busy-lock": contend(false); break;
        case "idle": idle(); break;
        case "collect": collect(); break;
        case "reuse": start("maker", Scenes::reuse); break;
        case "notified-later": start("maker", () -> notified(1500)); break;
        case "brief": descend(3, () -> Thread.sleep(300)); return;
        case "virtual": virtual(); break;
        case "load": start("busy", Load::run); break;
        case "native":
            System.load(arguments[1]);
            await(start("caller", Scenes::callBack), Thread.State.TIMED_WAITING);
            break;
        default: throw new IllegalArgumentException(arguments[0]);
        }
        System.out.println("ready");
        while (System.in.read() >= 0)
            continue;
        System.exit(0);
    }
}
