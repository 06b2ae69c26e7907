import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.function.LongUnaryOperator;

/** Stacks whose truth is known. Usage: Shapes SHAPE STEPS [ARGUMENT]. Comments mark lines. */
public class Shapes {
    static long state = 1;
    static Object kept;

    static void work(int steps) {
        long x = state;
        for (int i = 0; i < steps; i++) x = (x ^ x >>> 7) * 31 + i; /* work */
        state = x;
    }

    static void heavy(int steps) {
        work(3 * steps); /* heavy */
    }

    static void light(int steps) {
        work(steps); /* light */
    }

    static void callers(int steps, int rounds) {
        for (int i = 0; i < rounds; i++) {
            heavy(steps); /* calls heavy */
            light(steps); /* calls light */
        }
    }

    static long thrice(long x) {
        return x / (x >>> 40 | 3) + x / (x >>> 41 | 5) % (x >>> 50 | 7) + x; /* thrice */
    }

    static long once(long x) {
        return x * 31 + 1; /* once */
    }

    static void inlined(int steps) {
        long x = state;
        for (int i = 0; i < steps; i++) x = once(thrice(x)); /* inlined */
        state = x;
    }

    static void steady(int steps) {
        long x = state;
        for (int i = 0; i < steps; i++) x = (x ^ x >>> 9) * 33 + i;
        state = x;
    }

    /** Short virtual calls, so that many samples fall where a frame is half made. */
    static long brief(LongUnaryOperator[] steps, long x, int depth) {
        return depth == 0 ? x : brief(steps, steps[depth % 3].applyAsLong(x), depth - 1) + 1;
    }

    /** Stubs, allocation, exceptions and the collector. */
    static void library(int steps) {
        LongUnaryOperator[] operators = {x -> x + 1, x -> x * 3, x -> x ^ 5};
        HashMap<Integer, long[]> map = new HashMap<>();
        long[] source = new long[300];
        for (int i = 0; i < steps; i++) {
            long[] copy = new long[100 + i % 200];
            System.arraycopy(source, 0, copy, 0, copy.length);
            map.put(i % 20000, copy); /* put */
            state = brief(operators, state, 20);
            try {
                if (i % 64 == 0) Integer.parseInt("x");
            } catch (NumberFormatException e) {
                kept = e;
            }
        }
    }

    static native void inC(int steps);

    static void fromC(int steps) {
        work(steps); /* from C */
    }

    /** Has the code of every generation, under a name that each replaces with its own. */
    public static class Generation000 implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 2000; i++) x = (x ^ x >>> 7) * 31 + i;
            return x;
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator make(String code, String name) throws Exception {
            byte[] bytes = code.replace("Generation000", name).getBytes(StandardCharsets.ISO_8859_1);
            return (LongUnaryOperator) defineClass(null, bytes, 0, bytes.length)
                    .getConstructor().newInstance();
        }
    }

    /** Prints when each class ran. Each is unloaded, and the next takes its memory. */
    static void generations(int steps, int count) throws Exception {
        InputStream file = Shapes.class.getResourceAsStream("Shapes$Generation000.class");
        String code = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        for (int i = 1; i <= count; i++) {
            String name = String.format("Generation%03d", i);
            long start = System.nanoTime();
            LongUnaryOperator operator = new Loader().make(code, name);
            for (int step = 0; step < steps; step++) state = operator.applyAsLong(state);
            System.err.println(name + " " + start + " " + System.nanoTime());
            operator = null;
            System.gc();
        }
    }

    static void descend(int depth, int steps) {
        if (depth > 0) descend(depth - 1, steps);
        else work(steps);
    }

    static void nap() throws Exception {
        Thread.sleep(300); /* nap */
    }

    public static void main(String[] words) throws Exception {
        int steps = Integer.parseInt(words[1]);
        switch (words[0]) {
        case "callers":
            callers(steps, 60);
            break;
        case "attached":
            if (words.length > 2) System.load(words[2]);
            callers(steps, 10);
            System.out.println(ProcessHandle.current().pid());
            System.in.read();
            callers(steps, 60);
            System.out.println(0);
            System.in.read();
            break;
        case "inlined":
            for (int i = 0; i < 1000; i++) inlined(steps);
            break;
        case "two":
            for (int i = 0; i < 100; i++) {
                work(steps / 100 * Integer.parseInt(words[2]));
                steady(steps);
            }
            break;
        case "deep":
            descend(2000, steps);
            break;
        case "library":
            library(steps);
            break;
        case "native":
            System.load(words[2]);
            for (int i = 0; i < 30000; i++) inC(steps); /* calls C */
            break;
        case "generations":
            generations(steps, Integer.parseInt(words[2]));
            break;
        case "virtual":
            Runnable task = () -> callers(steps, 30);
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                    .invoke(null, task)).join();
            break;
        default:
            nap();
        }
    }
}
