package shop;

import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/**
 * Work whose calls are all known. Red and Blue take turns, each time from a new class loader, so they
 * are interpreted, compiled, deoptimised and unloaded again and again.
 */
public class Load {
    public static volatile Object sink;
    static volatile long total;

    public static class Red implements LongUnaryOperator {
        long turns;
        final int[] from = new int[300], to = new int[300];

        public long applyAsLong(long value) {
            return r1(value) + copy(value);
        }

        long r1(long value) {
            for (int i = 0; i < 20; i++)
                value = r2(value) + i;
            return value;
        }

        long r2(long value) {
            /* The compiler leaves this branch out until it is taken. */
            return ++turns % 1000003 == 0 ? value / turns : value * 31 + (value >>> 7);
        }

        long copy(long value) {
            System.arraycopy(from, 0, to, 0, (int) (value & 255));
            sink = new long[(int) (value & 63)];
            return to[7];
        }
    }

    public static class Blue implements LongUnaryOperator {
        public long applyAsLong(long value) {
            return b1(value) + guard(value);
        }

        synchronized long b1(long value) {
            return b2(value, 6) + shapes[(int) (value >>> 9 & 3)].area(value);
        }

        long b2(long value, int depth) {
            return depth == 0 ? b3(value) : b2(value * 7 + 1, depth - 1) ^ value;
        }

        long b3(long value) {
            return value * 0x9e3779b97f4a7c15L + System.nanoTime();
        }

        long guard(long value) {
            try {
                return fail(value);
            } catch (IllegalStateException exception) {
                return 1;
            }
        }

        long fail(long value) {
            if ((value >>> 20) % 97 == 0)
                throw failure;
            return 2;
        }
    }

    public interface Shape {
        long area(long side);
    }

    static class Square implements Shape {
        public long area(long side) { return side * side; }
    }

    static class Circle implements Shape {
        public long area(long side) { return side * side * 3; }
    }

    static class Line implements Shape {
        public long area(long side) { return side; }
    }

    public static final Shape[] shapes = {new Square(), new Circle(), new Line(), new Square()};
    public static final IllegalStateException failure = new IllegalStateException();

    static class Loader extends ClassLoader {
        Class<?> define(String name) throws Exception {
            byte[] bytes = Files.readAllBytes(Paths.get(Load.class.getResource(name + ".class").toURI()));
            return defineClass("shop." + name, bytes, 0, bytes.length);
        }
    }

    static LongUnaryOperator reload(boolean isRed) throws Exception {
        System.gc();
        Class<?> fresh = new Loader().define(isRed ? "Load$Red" : "Load$Blue");
        return (LongUnaryOperator) fresh.getConstructor().newInstance();
    }

    static long batch(LongUnaryOperator work, long value) {
        for (int i = 0; i < 100; i++)
            value = work.applyAsLong(value);
        return value;
    }

    static void run() throws Exception {
        for (boolean isRed = true;; isRed = !isRed) {
            LongUnaryOperator work = reload(isRed);
            for (long end = System.nanoTime() + 150_000_000; System.nanoTime() < end;)
                total = batch(work, total + 1);
        }
    }

    static void spin() {
        for (;;)
            total++;
    }
}
