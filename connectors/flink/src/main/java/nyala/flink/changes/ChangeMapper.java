package nyala.flink.changes;

import java.io.Serializable;
import nyala.flink.row.RowMapper;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.types.Row;
import org.apache.flink.util.Collector;

/** Makes the job's records from a change. No checkpoint falls between the records of one change. */
@FunctionalInterface
public interface ChangeMapper<T> extends Serializable {
    void map(Change change, Collector<T> out) throws Exception;

    /** Rows with a RowKind, for a {@code Types.ROW_NAMED}. An update gives an UPDATE_BEFORE and an UPDATE_AFTER. */
    static ChangeMapper<Row> rows(TypeInformation<Row> type) {
        return new ChangeRows(RowMapper.byName(type));
    }
}
