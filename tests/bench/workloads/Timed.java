import java.nio.file.Files;
import java.nio.file.Path;

/** Computes, ten calls deep, and writes to elapsed.txt how long that took once it was compiled. */
public class Timed {
    static long compute(long x, int depth) {
        if (depth > 0) return compute(x, depth - 1) + 1;
        for (int i = 0; i < 10000; i++) x = (x ^ x >>> 7) * 31 + i;
        return x;
    }

    static long repeat(long x, int count) {
        for (int i = 0; i < count; i++) x = compute(x, 10);
        return x;
    }

    public static void main(String[] words) throws Exception {
        long x = repeat(1, 20000);
        long start = System.nanoTime();
        x = repeat(x, 80000);
        Files.writeString(Path.of("elapsed.txt"), String.valueOf((System.nanoTime() - start) / 1e9));
        System.out.println(x);
    }
}
