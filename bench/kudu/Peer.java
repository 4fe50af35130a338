import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.*;
import org.apache.kudu.client.*;
import org.apache.kudu.client.SessionConfiguration.FlushMode;

/** The contender for Kudu's Java client. suite.js describes the work; contender.js is its twin. */
public class Peer {
  interface Step {
    /** Does one piece of work and gives the number of rows. */
    long run() throws Exception;
  }

  static String masters, op, text;
  static Map<String, String> work;
  static KuduClient client;
  static KuduTable[] tables;
  static BlockingQueue<KuduClient> pool;
  static int keys, set, rows;
  static volatile long sink;

  static int number(String name) {
    return Integer.parseInt(work.get(name));
  }

  static KuduClient connect() {
    var builder = new KuduClient.KuduClientBuilder(masters).defaultOperationTimeoutMs(120_000);
    if (work.get("tls").equals("true")) builder.encryptionPolicy(AsyncKuduClient.EncryptionPolicy.REQUIRED);
    return builder.build();
  }

  static int random(int below) {
    return ThreadLocalRandom.current().nextInt(below);
  }

  static Operation upsert(KuduTable table, long id) {
    Upsert upsert = table.newUpsert();
    PartialRow row = upsert.getRow();
    row.addLong(0, id);
    for (int i = 0; i < set; i++) {
      if (i % 2 == 0) row.addString(i + 1, text);
      else row.addDouble(i + 1, id);
    }
    return upsert;
  }

  static long upsertOne(KuduSession session, KuduTable table) throws Exception {
    if (session.apply(upsert(table, random(keys))).hasRowError()) throw new IllegalStateException("a row failed");
    return 1;
  }

  static long read(KuduScanner scanner, int columns) throws Exception {
    scanner.setReuseRowResult(true);
    long count = 0, sum = 0;
    while (scanner.hasMoreRows()) {
      for (RowResult row : scanner.nextRows()) {
        sum += row.getLong(0);
        for (int i = 1; i < columns; i++) {
          if (!row.isNull(i)) sum += i % 2 == 1 ? row.getString(i).length() : (long) row.getDouble(i);
        }
        count++;
      }
    }
    sink = sum;
    return count;
  }

  static long get(KuduClient from, KuduTable table) throws Exception {
    var key = KuduPredicate.newComparisonPredicate(table.getSchema().getColumnByIndex(0), KuduPredicate.ComparisonOp.EQUAL, (long) random(keys));
    long found = read(from.newScannerBuilder(table).addPredicate(key).limit(1).build(), table.getSchema().getColumnCount());
    if (found != 1) throw new IllegalStateException("a row is missing");
    return 1;
  }

  static Step step() throws Exception {
    KuduTable first = tables[0];
    KuduSession session = client.newSession();
    switch (op) {
      case "upsert":
        return () -> upsertOne(session, tables[random(tables.length)]);
      case "get":
        return () -> get(client, tables[random(tables.length)]);
      case "upsertOpening":
      case "getOpening":
        return () -> {
          KuduClient borrowed = pool.take();
          try {
            sink = borrowed.getTablesList().getTablesList().size();
            KuduTable table = borrowed.openTable(first.getName());
            if (op.equals("getOpening")) return get(borrowed, table);
            KuduSession own = borrowed.newSession();
            try {
              return upsertOne(own, table);
            } finally {
              own.close();
            }
          } finally {
            pool.add(borrowed);
          }
        };
      case "byHand":
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        return () -> {
          for (int i = 0; i < 1000; i++) session.apply(upsert(first, random(keys)));
          for (var response : session.flush()) if (response.hasRowError()) throw new IllegalStateException("a row failed");
          return 1000;
        };
      case "bulk":
        session.setFlushMode(FlushMode.AUTO_FLUSH_BACKGROUND);
        session.setMutationBufferSpace(number("batch"));
        return () -> {
          for (int id = 0; id < rows; id++) session.apply(upsert(first, id));
          session.flush();
          if (session.countPendingErrors() > 0) throw new IllegalStateException("a row failed");
          return rows;
        };
      case "tokens":
        ExecutorService readers = Executors.newFixedThreadPool(48);
        return () -> {
          List<Callable<Long>> scans = new ArrayList<>();
          for (KuduScanToken token : client.newScanTokenBuilder(first).batchSizeBytes(4 << 20).build()) {
            scans.add(() -> read(token.intoScanner(client), first.getSchema().getColumnCount()));
          }
          long count = 0;
          for (var done : readers.invokeAll(scans)) count += done.get();
          return count;
        };
      default:
        return () -> read(client.newScannerBuilder(first).build(), first.getSchema().getColumnCount());
    }
  }

  static long round(ExecutorService threads, List<Step> steps, int ms) throws Exception {
    long until = System.nanoTime() + ms * 1_000_000L;
    List<Callable<Long>> callers = new ArrayList<>();
    for (Step step : steps) {
      callers.add(() -> {
        long count = 0;
        do count += step.run();
        while (System.nanoTime() < until);
        return count;
      });
    }
    long total = 0;
    for (var done : threads.invokeAll(callers)) total += done.get();
    return total;
  }

  public static void main(String[] args) throws Exception {
    masters = args[0];
    var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Step> steps = new ArrayList<>();
    for (String line; (line = lines.readLine()) != null; ) {
      if (work == null) {
        work = new HashMap<>();
        for (Matcher pair = Pattern.compile("\"(\\w+)\":\"?([^\",}]*)").matcher(line); pair.find(); ) work.put(pair.group(1), pair.group(2));
        op = work.getOrDefault("peerOp", work.get("op"));
        text = work.get("text").repeat(number("repeat"));
        keys = number("keys");
        set = number("set");
        rows = number("rows");
        client = connect();
        tables = new KuduTable[number("tables")];
        for (int i = 0; i < tables.length; i++) tables[i] = client.openTable(work.get("table") + i);
        pool = new ArrayBlockingQueue<>(10);
        if (op.endsWith("Opening")) for (int i = 0; i < 10; i++) pool.add(connect());
        for (int i = op.equals("byHand") ? 1 : number("callers"); i > 0; i--) steps.add(step());
        round(threads, steps, number("warmUpMs"));
      }
      long began = System.nanoTime(), cpu = system.getProcessCpuTime();
      long count = round(threads, steps, number("ms"));
      double seconds = (System.nanoTime() - began) / 1e9;
      System.out.println("{\"count\":" + count + ",\"seconds\":" + seconds + ",\"cpuMicros\":" + (system.getProcessCpuTime() - cpu) / 1000 + "}");
    }
    System.exit(0);
  }
}
