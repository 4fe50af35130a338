// The other side of official.test.ts, through GridDB's own Java client.
// Arguments: port, cluster, user, password. It reads commands, one a line, with tabs between their fields.
// Values travel as text: floats as their bits, times as nanoseconds, text and bytes in hex, arrays in brackets.
import com.toshiba.mwcloud.gs.*;
import com.toshiba.mwcloud.gs.experimental.*;
import java.io.*;
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.sql.Blob;
import java.sql.Timestamp;
import java.util.*;
import javax.sql.rowset.serial.SerialBlob;

public class Official {
  static final HexFormat HEX = HexFormat.of();
  static final BigInteger BILLION = BigInteger.valueOf(1_000_000_000);
  static final Map<String, Class<?>> ELEMENTS = Map.of(
      "BOOL", boolean.class, "BYTE", byte.class, "SHORT", short.class, "INTEGER", int.class, "LONG", long.class,
      "FLOAT", float.class, "DOUBLE", double.class, "STRING", String.class, "TIMESTAMP", Date.class);

  static Object parse(String type, boolean isFine, String text) throws Exception {
    if (text.equals("null")) return null;
    if (type.endsWith("_ARRAY")) {
      String element = type.replace("_ARRAY", "");
      String[] parts = text.equals("[]") ? new String[0] : text.substring(1, text.length() - 1).split(",");
      Object array = Array.newInstance(ELEMENTS.get(element), parts.length);
      for (int at = 0; at < parts.length; at++) Array.set(array, at, parse(element, false, parts[at]));
      return array;
    }
    switch (type) {
      case "BOOL": return Boolean.valueOf(text);
      case "BYTE": return Byte.valueOf(text);
      case "SHORT": return Short.valueOf(text);
      case "INTEGER": return Integer.valueOf(text);
      case "LONG": return Long.valueOf(text);
      case "FLOAT": return (float) Double.longBitsToDouble(Long.parseLong(text));
      case "DOUBLE": return Double.longBitsToDouble(Long.parseLong(text));
      case "STRING": return new String(HEX.parseHex(text.substring(1)), StandardCharsets.UTF_8);
      case "BLOB": return new SerialBlob(HEX.parseHex(text.substring(1)));
      default:
        BigInteger[] split = new BigInteger(text).divideAndRemainder(BILLION);
        Timestamp time = new Timestamp(split[0].longValue() * 1000);
        time.setNanos(split[1].intValue());
        return isFine ? time : new Date(time.getTime());
    }
  }

  static String show(Object value) throws Exception {
    if (value instanceof Float || value instanceof Double)
      return "" + Double.doubleToLongBits(((Number) value).doubleValue());
    if (value instanceof String text) return "x" + HEX.formatHex(text.getBytes(StandardCharsets.UTF_8));
    if (value instanceof Blob blob)
      return "x" + (blob.length() == 0 ? "" : HEX.formatHex(blob.getBytes(1, (int) blob.length())));
    if (value instanceof Date date) {
      var instant = date.toInstant();
      return "" + BigInteger.valueOf(instant.getEpochSecond()).multiply(BILLION).add(BigInteger.valueOf(instant.getNano()));
    }
    if (value == null || !value.getClass().isArray()) return String.valueOf(value);
    StringJoiner parts = new StringJoiner(",", "[", "]");
    for (int at = 0; at < Array.getLength(value); at++) parts.add(show(Array.get(value, at)));
    return parts.toString();
  }

  public static void main(String[] args) throws Exception {
    Properties settings = new Properties();
    settings.putAll(Map.of(
        "notificationMember", "127.0.0.1:" + args[0], "clusterName", args[1], "user", args[2], "password", args[3]));
    GridStore store = GridStoreFactory.getInstance().getGridStore(settings);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] fields = line.split("\t");
      String name = fields[1];
      switch (fields[0]) {
        case "copy" -> {
          ContainerInfo info = store.getContainerInfo(fields[2]);
          info.setName(name);
          store.putContainer(name, info, false);
        }
        case "index" -> store.getContainer(name).createIndex(fields[2]);
        case "put" -> {
          Container<?, Row> container = store.getContainer(name);
          Row row = container.createRow();
          for (int at = 0; at + 2 < fields.length; at++) {
            ColumnInfo column = row.getSchema().getColumnInfo(at);
            boolean isFine = column.getTimePrecision() != null && column.getTimePrecision() != TimeUnit.MILLISECOND;
            row.setValue(at, parse(column.getType().name(), isFine, fields[at + 2]));
          }
          container.put(row);
        }
        case "read" -> {
          Container<?, Row> container = store.getContainer(name);
          for (RowSet<Row> rows = container.query("select *").fetch(); rows.hasNext(); ) {
            Row row = rows.next();
            StringJoiner cells = new StringJoiner("\t");
            for (int at = 0; at < row.getSchema().getColumnCount(); at++) cells.add(show(row.getValue(at)));
            System.out.println(cells);
          }
        }
        default -> {
          UserInfo user = new UserInfo();
          user.setName(fields[2]);
          user.setPassword(fields[3]);
          ExperimentalTool.putUser(store, fields[2], user, false);
          DatabaseInfo database = new DatabaseInfo();
          database.setName(name);
          ExperimentalTool.putDatabase(store, name, database, false);
          ExperimentalTool.putPrivilege(store, name, fields[2], new PrivilegeInfo(PrivilegeInfo.RoleType.valueOf(fields[4])));
        }
      }
    }
    store.close();
  }
}
