package nyala.flink.table;

import java.util.List;
import nyala.flink.client.TableAddress;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.types.DataType;

/**
 * A table as a CREATE TABLE declares it.
 *
 * @param type of its physical columns
 * @param key empty if it declares none
 * @param names of all its columns, also of computed ones and metadata
 */
record SqlTable(TableAddress address, ReadableConfig options, DataType type, List<String> key, List<String> names) {
}
