package nyala.flink.query;

import java.io.Serializable;

/** Makes the job's own control records. */
@FunctionalInterface
public interface ControlMapper<C> extends Serializable {
    C map(QueryControl control) throws Exception;
}
