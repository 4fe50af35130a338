import com.toshiba.mwcloud.gs.*;
import java.io.*;
import java.sql.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.*;

/** The contender for GridDB's Java client and its JDBC driver. reads.js describes the work; reader.js is its twin. */
public class Peer {
  static final Map<String, String> work = new HashMap<>();
  static volatile long sink;

  static int number(String name) {
    return Integer.parseInt(work.get(name));
  }

  static int randomId() {
    return ThreadLocalRandom.current().nextInt(number("stored"));
  }

  static GridStore store() throws Exception {
    Properties settings = new Properties();
    settings.put("notificationMember", work.get("address"));
    settings.put("clusterName", work.get("clusterName"));
    settings.put("user", work.get("username"));
    settings.put("password", work.get("password"));
    return GridStoreFactory.getInstance().getGridStore(settings);
  }

  static PreparedStatement prepare(String text) throws Exception {
    String url = "jdbc:gs:///" + work.get("clusterName") + "/public?notificationMember=127.0.0.1:" + work.get("sqlPort");
    return DriverManager.getConnection(url, work.get("username"), work.get("password")).prepareStatement(text);
  }

  static int read(Row row) throws Exception {
    for (int at = 0; at < row.getSchema().getColumnCount(); at++) sink += row.getValue(at).hashCode();
    return 1;
  }

  static int read(RowSet<Row> rows) throws Exception {
    int count = 0;
    while (rows.hasNext()) count += read(rows.next());
    return count;
  }

  static int read(PreparedStatement statement) throws Exception {
    int count = 0;
    try (ResultSet rows = statement.executeQuery()) {
      for (; rows.next(); count++)
        sink += rows.getLong(1) + rows.getTimestamp(2).getTime() + (long) rows.getDouble(3) + rows.getString(4).length();
    }
    return count;
  }

  /** One caller, with a store or a connection of its own, since neither may be shared. Each call gives its number of rows. */
  static Callable<Integer> caller() throws Exception {
    switch (work.get("call")) {
      case "latest":
      case "latestAtOnce": {
        GridStore store = store();
        List<Container<Object, Row>> sensors = new ArrayList<>();
        for (int at = 0; at < number("rows"); at++) sensors.add(store.getContainer("sensor" + at));
        return () -> {
          List<Query<Row>> queries = new ArrayList<>();
          for (var sensor : sensors) queries.add(sensor.query("select * order by time desc limit 1"));
          store.fetchAll(queries);
          int count = 0;
          for (var query : queries) {
            count += read(query.getRowSet());
            query.close();
          }
          return count;
        };
      }
      case "get": {
        Container<Object, Row> readings = store().getContainer("readings");
        return () -> read(readings.get((long) randomId()));
      }
      case "getMany": {
        GridStore store = store();
        return () -> {
          RowKeyPredicate<Long> keys = RowKeyPredicate.create(Long.class);
          for (long at = 0, first = randomId(); at < number("rows"); at++) keys.add((first + at * 97) % number("stored"));
          int count = 0;
          for (Row row : store.multiGet(Map.of("readings", keys)).get("readings")) count += read(row);
          return count;
        };
      }
      case "stream": {
        Container<Object, Row> readings = store().getContainer("readings");
        return () -> read(readings.query("select * where id >= 0").fetch());
      }
      case "sqlOne": {
        PreparedStatement statement = prepare("SELECT * FROM readings WHERE id = ?");
        return () -> {
          statement.setLong(1, randomId());
          return read(statement);
        };
      }
      default: {
        PreparedStatement statement = prepare("SELECT * FROM readings");
        return () -> read(statement);
      }
    }
  }

  static long round(ExecutorService threads, List<Callable<Integer>> callers, int ms) throws Exception {
    long until = System.nanoTime() + ms * 1_000_000L, count = 0;
    List<Callable<Long>> loops = new ArrayList<>();
    for (var caller : callers) {
      loops.add(() -> {
        long calls = 0;
        for (; System.nanoTime() < until; calls++)
          if (caller.call() != number("rows")) throw new IllegalStateException("a wrong answer");
        return calls;
      });
    }
    for (var done : threads.invokeAll(loops)) count += done.get();
    return count;
  }

  public static void main(String[] args) throws Exception {
    var lines = new BufferedReader(new InputStreamReader(System.in));
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Callable<Integer>> callers = new ArrayList<>();
    for (String line; (line = lines.readLine()) != null; ) {
      if (callers.isEmpty()) {
        for (Matcher pair = Pattern.compile("\"(\\w+)\":\"?([^\",{}]+)").matcher(line); pair.find(); )
          work.put(pair.group(1), pair.group(2));
        while (callers.size() < number("callers")) callers.add(caller());
        round(threads, callers, number("warmUpMs"));
      }
      long began = System.nanoTime(), count = round(threads, callers, number("ms"));
      System.out.println("{\"count\":" + count + ",\"seconds\":" + (System.nanoTime() - began) / 1e9 + "}");
    }
    System.exit(0);
  }
}
