package nyala.flink.lookup;

import static nyala.flink.testing.Waiting.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import nyala.flink.client.TableAddress;
import nyala.flink.testing.Nyala;
import org.junit.jupiter.api.Test;

class TableLookupTest {
    private record Key(String shop, long item) {
    }

    @Test
    void findsRowsAlsoInRangesAndColumnsThatComeLater() throws Exception {
        Nyala nyala = Nyala.shared();
        TableAddress table = nyala.create("prices", "(shop STRING, item INT, price INT, PRIMARY KEY (shop, item)) "
                                                        + "PARTITION BY RANGE (item) (PARTITION VALUES < 10)");
        nyala.sql("INSERT INTO prices VALUES ('a', 1, 10), ('a', 2, 20), ('b', 1, 30)");
        try (TableLookup lookup = new TableLookup(table)) {
            assertThat(lookup.find(new Key("a", 2))).hasToString("[{shop=a, item=2, price=20}]");
            assertThat(lookup.find(Map.of("item", 1))).hasSize(2);
            assertThat(lookup.find(new Key("a", 11))).isEmpty();
            assertThatThrownBy(() -> lookup.find(Map.of("item", "1"))).hasMessageContaining("column 'item'");

            nyala.sql("ALTER TABLE prices ADD RANGE PARTITION 10 <= VALUES; ALTER TABLE prices ADD COLUMN note STRING; "
                      + "INSERT INTO prices VALUES ('a', 11, 40, 'new')");
            await(
                () -> assertThat(lookup.find(new Key("a", 11))).hasToString("[{shop=a, item=11, price=40, note=new}]"));
        }
    }
}
