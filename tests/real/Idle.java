import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;

/** A server with no clients: one thread accepts, and a pool waits for work. */
public class Idle {
    public static void main(String[] arguments) throws Exception {
        ((ThreadPoolExecutor) Executors.newFixedThreadPool(16)).prestartAllCoreThreads();
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            System.out.println("ready");
            socket.accept();
        }
    }
}
