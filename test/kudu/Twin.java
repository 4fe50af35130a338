import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import org.apache.kudu.*;
import org.apache.kudu.ColumnSchema.ColumnSchemaBuilder;
import org.apache.kudu.client.*;
import org.apache.kudu.util.DateUtil;

/**
 * Twin MASTERS FROM TO FILE: prints the rows of table FROM, and writes those of FILE to a new table TO with the same
 * columns. A row is a line of cells as they are stored: integers in decimal, bytes in hex, or null.
 * It also creates the table "numbered", whose key is not unique.
 */
public class Twin {
  static final HexFormat HEX = HexFormat.of();

  static Object read(RowResult row, int at, Type type) {
    if (row.isNull(at)) return null;
    return switch (type) {
      case STRING, VARCHAR -> HEX.formatHex(((String) row.getObject(at)).getBytes(StandardCharsets.UTF_8));
      case BINARY -> HEX.formatHex(row.getBinaryCopy(at));
      case DECIMAL -> row.getDecimal(at).unscaledValue();
      case DATE -> DateUtil.sqlDateToEpochDays(row.getDate(at));
      case UNIXTIME_MICROS -> row.getLong(at);
      case BOOL -> row.getBoolean(at) ? 1 : 0;
      case FLOAT -> (double) row.getFloat(at);
      default -> row.getObject(at);
    };
  }

  static void write(PartialRow row, int at, ColumnSchema column, String cell) {
    if (cell.equals("null")) {
      row.setNull(at);
      return;
    }
    switch (column.getType()) {
      case STRING, VARCHAR -> row.addObject(at, new String(HEX.parseHex(cell), StandardCharsets.UTF_8));
      case BINARY -> row.addBinary(at, HEX.parseHex(cell));
      case DECIMAL -> row.addDecimal(at, new BigDecimal(new BigInteger(cell), column.getTypeAttributes().getScale()));
      case DATE -> row.addDate(at, DateUtil.epochDaysToSqlDate(Integer.parseInt(cell)));
      case BOOL -> row.addBoolean(at, cell.equals("1"));
      case FLOAT -> row.addFloat(at, (float) Double.parseDouble(cell));
      case DOUBLE -> row.addDouble(at, Double.parseDouble(cell));
      case INT8 -> row.addByte(at, Byte.parseByte(cell));
      case INT16 -> row.addShort(at, Short.parseShort(cell));
      case INT32 -> row.addInt(at, Integer.parseInt(cell));
      default -> row.addLong(at, Long.parseLong(cell));
    }
  }

  public static void main(String[] args) throws Exception {
    try (KuduClient client = new KuduClient.KuduClientBuilder(args[0]).build()) {
      KuduTable from = client.openTable(args[1]);
      List<ColumnSchema> columns = from.getSchema().getColumns();
      for (RowResult row : client.newScannerBuilder(from).build()) {
        StringJoiner line = new StringJoiner(",");
        for (int at = 0; at < columns.size(); at++) line.add(String.valueOf(read(row, at, columns.get(at).getType())));
        System.out.println(line);
      }
      var options = new CreateTableOptions().addHashPartitions(List.of("id"), 3);
      KuduTable to = client.createTable(args[2], new Schema(columns), options);
      KuduSession session = client.newSession();
      for (String line : Files.readAllLines(Path.of(args[3]))) {
        Insert insert = to.newInsert();
        String[] cells = line.split(",", -1);
        for (int at = 0; at < cells.length; at++) write(insert.getRow(), at, columns.get(at), cells[at]);
        if (session.apply(insert).hasRowError()) throw new IllegalStateException(line);
      }
      var id = new ColumnSchemaBuilder("id", Type.INT32).nonUniqueKey(true).build();
      var text = new ColumnSchemaBuilder("text", Type.STRING).nullable(true).build();
      client.createTable("numbered", new Schema(List.of(id, text)), options);
    }
  }
}
