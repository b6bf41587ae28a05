import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** PostgreSQL's JDBC driver on the tables of test_postgres_clients.py. Its argument is the URL. */
public final class Jdbc {
  private static final Object[] ROW = {
    true, -128, 32767, Long.MIN_VALUE, 0.1f, 1e300, new BigDecimal("-12345678901234567890.0000000001"),
    "it's \\ {é}", "abc", new byte[] {0, -1, 92}, Date.valueOf("2024-02-29"),
    Timestamp.valueOf("2024-03-01 01:02:03.456789")
  };

  private Jdbc() {}

  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      listTables(connection.getMetaData());
      listWhatIsAbsent(connection.getMetaData());
      writeAndRead(connection);
      surviveAnAlter(connection);
      timeOut(connection);
      loseAConflict(connection, arguments[0]);
      readInPieces(connection);
    }
    System.out.println("done");
  }

  private static void check(Object found, Object expected) {
    if (!Objects.deepEquals(found, expected)) {
      throw new AssertionError("expected " + expected + ", but found " + found);
    }
  }

  private static List<String> cells(ResultSet rows, String... names) throws SQLException {
    List<String> lines = new ArrayList<>();
    try (rows) {
      while (rows.next()) {
        List<String> line = new ArrayList<>();
        for (String name : names) {
          line.add(rows.getString(name));
        }
        lines.add(String.join("|", line));
      }
    }
    return lines;
  }

  private static void listTables(DatabaseMetaData about) throws SQLException {
    check(cells(about.getCatalogs(), "TABLE_CAT"), List.of("nyala"));
    check(cells(about.getSchemas(null, "sal%"), "TABLE_SCHEM"), List.of("sales"));
    check(cells(about.getSchemas(null, "w\\_%"), "TABLE_SCHEM"), List.of(about.getConnection().getSchema()));
    check(
        cells(about.getTables(null, "default", "%", new String[] {"TABLE"}), "TABLE_NAME", "REMARKS"),
        List.of("prices|by shop"));
    check(
        cells(about.getColumns(null, null, "prices", "%e"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE"),
        List.of("price|numeric|9|YES", "note|varchar|20|NO"));
    check(
        cells(about.getPrimaryKeys(null, "default", "prices"), "COLUMN_NAME", "KEY_SEQ"),
        List.of("shop|1", "item|2"));
    check(
        cells(about.getIndexInfo(null, "default", "prices", true, true), "COLUMN_NAME", "ASC_OR_DESC"),
        List.of("shop|A", "item|A"));
    check(cells(about.getBestRowIdentifier(null, "default", "prices", 0, true), "COLUMN_NAME").size(), 2);
    check(cells(about.getTypeInfo(), "TYPE_NAME", "DATA_TYPE").contains("int8|" + Types.BIGINT), true);
    check(cells(about.getTablePrivileges(null, "default", "prices"), "PRIVILEGE").contains("SELECT"), true);
    check(about.getMaxColumnNameLength(), 256);
    check(about.getSQLKeywords().contains("upsert"), true);
    check(about.getDefaultTransactionIsolation() > Connection.TRANSACTION_NONE, true);
  }

  private static void listWhatIsAbsent(DatabaseMetaData about) throws SQLException {
    check(cells(about.getImportedKeys(null, "default", "prices")), List.of());
    check(cells(about.getExportedKeys(null, "default", "prices")), List.of());
    check(cells(about.getProcedures(null, null, "%")), List.of());
    check(cells(about.getFunctions(null, null, "%")), List.of());
    check(cells(about.getFunctionColumns(null, null, "%", "%")), List.of());
    check(cells(about.getUDTs(null, null, "%", null)), List.of());
  }

  /** From its fifth use on, the driver names a statement and asks for binary values. */
  private static void writeAndRead(Connection connection) throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO t VALUES (?" + ", ?".repeat(12) + ")");
        PreparedStatement select = connection.prepareStatement("SELECT * FROM t WHERE id = ? AND k = ? AND l = ?")) {
      check(insert.getParameterMetaData().getParameterTypeName(13), "timestamptz");
      for (int id = 0; id < 8; id++) {
        insert.setInt(1, id);
        for (int i = 0; i < ROW.length; i++) {
          insert.setObject(i + 2, ROW[i]);
        }
        insert.addBatch();
      }
      check(insert.executeBatch(), new int[] {1, 1, 1, 1, 1, 1, 1, 1});
      for (int id = 0; id < 8; id++) {
        select.setInt(1, id);
        select.setObject(2, ROW[10]);
        select.setObject(3, ROW[11]);
        try (ResultSet rows = select.executeQuery()) {
          check(rows.next(), true);
          for (int i = 0; i < ROW.length; i++) {
            check(rows.getObject(i + 2), ROW[i]);
          }
          ResultSetMetaData columns = rows.getMetaData();
          check(columns.getColumnTypeName(8) + columns.getPrecision(8) + columns.getScale(8), "numeric3810");
        }
      }
    }
  }

  private static void surviveAnAlter(Connection connection) throws SQLException {
    try (PreparedStatement select = connection.prepareStatement("SELECT * FROM t WHERE id = 1");
        Statement statement = connection.createStatement()) {
      for (int i = 0; i < 7; i++) {
        check(cells(select.executeQuery(), "i"), List.of("abc"));
      }
      statement.execute("ALTER TABLE t DROP COLUMN b");
      check(cells(select.executeQuery(), "c", "i"), List.of("32767|abc"));
      check(statement.executeUpdate("UPDATE t SET c = 1 WHERE id < 3"), 3);
    }
  }

  private static void timeOut(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.setQueryTimeout(1);
      statement.executeQuery("SELECT count(*) FROM range(1000000000000000) r(i) WHERE hash(i) = 1");
      throw new AssertionError("the query was not cancelled");
    } catch (SQLException cancelled) {
      check(cancelled.getSQLState(), "57014");
    }
    check(connection.isValid(0), true);
  }

  private static void loseAConflict(Connection connection, String url) throws SQLException {
    String increment = "UPDATE t SET c = c + 1 WHERE id = 0";
    connection.setAutoCommit(false);
    try (Statement ours = connection.createStatement();
        Connection other = DriverManager.getConnection(url);
        Statement theirs = other.createStatement()) {
      ours.executeUpdate(increment);
      theirs.executeUpdate(increment);
      try {
        connection.commit();
        throw new AssertionError("an update was lost");
      } catch (SQLException conflict) {
        check(conflict.getSQLState(), "40001");
      }
      ours.executeUpdate(increment);
      connection.commit();
      check(cells(theirs.executeQuery("SELECT c FROM t WHERE id = 0"), "c"), List.of("3"));
    }
  }

  private static void readInPieces(Connection connection) throws SQLException {
    connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
    connection.setAutoCommit(false);
    connection.setReadOnly(true);
    try (Statement outer = connection.createStatement();
        Statement inner = connection.createStatement()) {
      outer.setFetchSize(1000);
      long count = 0;
      for (ResultSet rows = outer.executeQuery("SELECT * FROM range(10000)"); rows.next(); count++) {
        check(rows.getLong(1), count);
        if (count == 2500) {
          check(cells(inner.executeQuery("SELECT count(*) AS n FROM t"), "n"), List.of("8"));
        }
      }
      check(count, 10000L);
    }
    connection.commit();
  }
}
