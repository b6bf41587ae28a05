package nyala.flink.sink;

import java.io.Serializable;

/** Says what the sink does for each record. */
@FunctionalInterface
public interface WriteMapper<T> extends Serializable {
    /** Null to write nothing. */
    Write map(T record) throws Exception;

    /** Upserts each record. A Row of kind DELETE is deleted, and one of kind UPDATE_BEFORE is passed over. */
    static <T> WriteMapper<T> upserts() {
        return new Upserts<>();
    }
}
