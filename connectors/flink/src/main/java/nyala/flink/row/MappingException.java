package nyala.flink.row;

/** A name or a value does not fit the column or the field that it is meant for. */
public final class MappingException extends IllegalArgumentException {
    private static final long serialVersionUID = 1L;

    public MappingException(String message) {
        super(message);
    }

    /** Returns an exception that also says where, such as "column 'price'". */
    public MappingException at(String place) {
        return new MappingException(place + ": " + getMessage());
    }
}
