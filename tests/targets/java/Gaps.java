import java.nio.file.Files;
import java.nio.file.Paths;

/** As gaps.c, in Java. */
public class Gaps {
    static final int DEPTH = 30, SHORTEST_GAP = 5000, WARM_UP = 1_000_000_000;
    static final long[] pauses = new long[1 << 16];
    static volatile int count;

    static String voluntarySwitches() throws Exception {
        String status = new String(Files.readAllBytes(Paths.get("/proc/thread-self/status")));
        return status.substring(status.indexOf("\nvoluntary"), status.indexOf("\nnonvoluntary"));
    }

    static void watchClock(long length) throws Exception {
        String switches = voluntarySwitches();
        for (long before = System.nanoTime(), start = before; before - start < length;) {
            long now = System.nanoTime();
            if (now - before > SHORTEST_GAP) {
                String earlier = switches;
                switches = voluntarySwitches();
                if (!switches.equals(earlier) && count < pauses.length)
                    pauses[count++] = now - before;
                now = System.nanoTime();
            }
            before = now;
        }
    }

    static void nest(int levels, long length) throws Exception {
        if (levels > 1)
            nest(levels - 1, length);
        else
            watchClock(length);
    }

    public static void main(String[] arguments) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            for (int i = 0, end = count; i < end; i++)
                System.out.println(pauses[i]);
            Runtime.getRuntime().halt(0);
        }));
        nest(DEPTH, WARM_UP);
        count = 0;
        System.out.println("ready");
        nest(DEPTH, Long.MAX_VALUE);
    }
}
