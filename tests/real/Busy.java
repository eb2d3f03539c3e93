import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;

/** Computes and allocates in one thread, and sleeps in another. */
public class Busy {
    static volatile long result;

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static long compute() {
        Map<String, Integer> counts = new HashMap<>();
        IntStream.range(0, 20000).forEach(i -> counts.merge("key" + i % 997, 1, Integer::sum));
        return counts.keySet().stream().sorted().count() + fibonacci(25) + System.nanoTime();
    }

    public static void main(String[] arguments) throws InterruptedException {
        new Thread(() -> {
            while (true) result = compute();
        }).start();
        System.out.println("ready");
        while (true) Thread.sleep(20);
    }
}
