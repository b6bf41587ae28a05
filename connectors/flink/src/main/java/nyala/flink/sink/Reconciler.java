package nyala.flink.sink;

import java.io.Serializable;
import java.util.Optional;
import java.util.concurrent.Callable;
import nyala.flink.row.NamedRow;

/** Decides about the writes of the one interval that a failure left partly written. */
@FunctionalInterface
public interface Reconciler extends Serializable {
    /**
     * @param stored reads the row that has the write's key, with the effects of all earlier writes. It is empty if
     *     there is none
     */
    boolean shouldWrite(Write write, Callable<Optional<NamedRow>> stored) throws Exception;
}
