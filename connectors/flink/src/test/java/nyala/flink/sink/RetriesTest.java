package nyala.flink.sink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import org.junit.jupiter.api.Test;

class RetriesTest {
    private static Write upsertOf(int key) {
        return Write.upsert(Map.of("id", new byte[] {(byte)key}));
    }

    @Test
    void aRetryMayFollowOnlyTheWritesOfOtherKeys() throws Exception {
        Retries retries = new Retries(write -> Map.of("id", write.fields().get("id")));
        retries.checkNoneIsOvertakenBy(upsertOf(1));
        Write refused = upsertOf(1);
        retries.add(refused);
        retries.checkNoneIsOvertakenBy(upsertOf(2));
        assertThatThrownBy(() -> retries.checkNoneIsOvertakenBy(upsertOf(1))).hasMessageContaining("between two");
        assertThat(retries.writes()).containsExactly(refused);
    }
}
