package nyala.flink.client;

import java.io.Serializable;
import org.apache.kudu.Schema;

/** Throws if a source or a sink must not use a table that has this schema. */
@FunctionalInterface
public interface TableCheck extends Serializable {
    void check(Schema schema);
}
