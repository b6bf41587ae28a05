package nyala.flink.changes;

import nyala.flink.client.Cursor;

/** How far a tablet has been emitted, which may be well behind what has been fetched. */
final class SplitProgress {
    private TabletSplit window;
    private Cursor cursor;

    SplitProgress(TabletSplit split) {
        window = split;
        cursor = new Cursor(split.place());
    }

    void pass(Fetched fetched) {
        window = fetched.window();
        if (fetched.change() == null) cursor = new Cursor(window.place());
        else cursor.moveTo(fetched.projection(), fetched.cells());
    }

    TabletSplit toSplit() {
        return window.after(cursor.place());
    }
}
