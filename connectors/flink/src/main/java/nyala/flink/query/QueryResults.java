package nyala.flink.query;

import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.types.Either;
import org.apache.flink.util.OutputTag;

/** The streams that {@link QuerySource#read} gives. */
public final class QueryResults<C, T> {
    static final OutputTag<QueryError> ERRORS = new OutputTag<>("query errors", Types.POJO(QueryError.class));

    private final SingleOutputStreamOperator<Either<C, T>> records;
    private final TypeInformation<T> rowType;

    QueryResults(SingleOutputStreamOperator<Either<C, T>> records, TypeInformation<T> rowType) {
        this.records = records;
        this.rowType = rowType;
    }

    /** Control records on the left and rows on the right, in each reader's order. */
    public SingleOutputStreamOperator<Either<C, T>> records() {
        return records;
    }

    public SingleOutputStreamOperator<T> rows() {
        FlatMapFunction<Either<C, T>, T> rowsOnly = (record, out) -> {
            if (record.isRight()) out.collect(record.right());
        };
        return records.flatMap(rowsOnly, rowType).name("Rows").setParallelism(records.getParallelism());
    }

    public DataStream<QueryError> errors() {
        return records.getSideOutput(ERRORS);
    }
}
