/* Builds a log of well-signed frames from the input, bends their fields, and opens it. What opens must be readable,
 * take a write, and open again. */
#include "base/hash.h"
#include "os/simulated.h"
#include "wal/format.h"

enum { SEGMENTS_MAX = 3, FRAMES_MAX = 12 };

static void add_records(ny_frame *frame, ny_reader *input) {
    for (unsigned count = ny_read_u8(input) % 4; count > 0; count--) {
        uint8_t choice = ny_read_u8(input);
        ny_wal_entry entry = {.index = 1 + choice / 8 % 8, .term = choice / 64};
        if (choice & 4) {
            entry.head = ny_read_bytes(input, ny_read_u8(input) % 4);
            entry.body = ny_read_bytes(input, ny_read_u8(input) % 16);
            ny_frame_add_entry(frame, choice % 4, &entry);
        } else {
            ny_frame_add_hard_state(frame, choice % 4, (ny_hard_state){entry.term, entry.index, 0});
        }
    }
}

static void put_frame(ny_buffer *file, ny_frame_header header, ny_reader *input) {
    ny_frame frame = {0};
    size_t offset = file->size;
    if (header.kind == NY_FRAME_RECORDS) add_records(&frame, input);
    ny_frame_finish(&frame, &header, offset, 0);
    for (size_t i = 0; i < frame.parts.count; i++)
        ny_put_bytes(file, frame.parts.items[i].data, frame.parts.items[i].size);
    ny_frame_free(&frame);

    NY_ASSERT(file->data);
    uint8_t bends = ny_read_u8(input), *bytes = file->data + offset;
    for (unsigned i = 0; i < bends / 64U; i++) {
        uint8_t at = ny_read_u8(input);
        bytes[at] ^= ny_read_u8(input);
    }
    ny_frame_header *bent = (ny_frame_header *)bytes;
    if (bends & 1) return; /* Left as rot. */
    if (bent->record_count <= (NY_WAL_BLOCK_BYTES - sizeof *bent) / sizeof(ny_record))
        bent->records_checksum =
            ny_checksum((ny_slice){bytes + sizeof *bent, bent->record_count * sizeof(ny_record)}, bent->generation);
    ny_frame_header_sign(bent, offset);
}

static void write_log(ny_os *sim, ny_reader *input) {
    ny_frame_header header = {.first_segment = 1};
    for (unsigned segments = 1 + ny_read_u8(input) % SEGMENTS_MAX; segments > 0; segments--) {
        ny_buffer file = {0};
        uint8_t shape = ny_read_u8(input);
        unsigned frames = 1 + shape % FRAMES_MAX;
        header.generation = ++header.segment;
        for (unsigned i = 0; i < frames; i++) {
            bool seals = segments > 1 && i + 1 == frames;
            header.kind = i == 0 ? NY_FRAME_START : seals ? NY_FRAME_SEAL : NY_FRAME_RECORDS;
            header.number++;
            put_frame(&file, header, input);
        }
        memset(ny_buffer_extend(&file, NY_WAL_BLOCK_BYTES), 0, NY_WAL_BLOCK_BYTES);
        if (shape >= 240) file.size -= ny_read_u16(input) % file.size;
        char *name = ny_format("%016x.log", (unsigned)header.segment);
        bool in_doubt = false;
        ny_status status;
        NY_ASSERT(ny_dir_replace_file(sim, "/", name, ny_buffer_slice(&file), &in_doubt, &status) == NY_OK);
        free(name);
        ny_buffer_free(&file);
    }
}

static void read_everything(ny_wal *wal) {
    ny_wal_groups groups = {0};
    ny_buffer payload = {0};
    ny_status status;
    ny_wal_list_groups(wal, &groups);
    for (size_t g = 0; g < groups.count; g++) {
        ny_wal_group_state state = ny_wal_get_group(wal, groups.items[g]);
        for (uint64_t i = 0; i < state.entry_count; i++)
            NY_ASSERT(ny_wal_read(wal, groups.items[g], state.first_index + i, &payload, &status) == NY_OK);
    }
    ny_buffer_free(&payload);
    free(groups.items);
}

static void count_problem(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    (void)path, (void)size_bytes;
    *(unsigned *)context += problem != NULL;
}

static void expect_success(void *context, const ny_status *failure) {
    (void)context;
    NY_ASSERT(!failure);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    ny_wal_options options = {.os = ny_sim_create(1), .path = "/"};
    write_log(options.os, &input);
    unsigned problems = 0;
    ny_wal_verify(&options, count_problem, &problems);
    ny_wal *wal = NULL;
    ny_status status;
    NY_ASSERT((ny_wal_open(&options, &wal, &status) == NY_OK) == (problems == 0));
    if (wal) {
        read_everything(wal);
        ny_wal_append(wal, &(ny_wal_write){.group = 1, .has_hard_state = true, .done = expect_success});
        ny_wal_close(wal);
        /* Bent frames after the end of the log may come to light as damage, but must not crash. */
        if (ny_wal_open(&options, &wal, &status) == NY_OK) read_everything(wal);
        ny_wal_close(wal);
    }
    ny_sim_free(options.os);
    return 0;
}
