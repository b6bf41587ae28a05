/* Some of DuckDB's functions recurse as deeply as a JSON value nests, so one value could overflow the stack and end a
 * server. The linker sends every parse of JSON here, where a server's query is refused a value that is too deep. */
#include "sql/duckdb/meter.hpp"

namespace {

constexpr size_t DEPTH_MAX = 1000;
constexpr uint32_t BAD_STRUCTURE = 7; /* YYJSON_READ_ERROR_JSON_STRUCTURE */

/* Where the text gets too deep, or its size. */
size_t FindExcess(const char *text, size_t size) {
    size_t depth = 0;
    bool is_in_string = false;
    for (size_t at = 0; at < size; at++) {
        char byte = text[at];
        if (byte == '"') is_in_string = !is_in_string;
        else if (is_in_string) at += byte == '\\';
        else if (byte == ']' || byte == '}') depth -= depth > 0;
        else if ((byte == '[' || byte == '{') && ++depth > DEPTH_MAX) return at;
    }
    return size;
}

} // namespace

/* yyjson_read_err, whose header does not come with DuckDB's. */
struct JsonError {
    uint32_t code;
    const char *message;
    size_t position;
};

using JsonReader = void *(char *text, size_t size, uint32_t flags, const void *allocator, JsonError *error);
JsonReader RealReadJson __asm__("__real_" NY_JSON_READER);
JsonReader ReadShallowJson __asm__("__wrap_" NY_JSON_READER);

void *ReadShallowJson(char *text, size_t size, uint32_t flags, const void *allocator, JsonError *error) {
    size_t excess = size > DEPTH_MAX && nyala::Metered::Current() ? FindExcess(text, size) : size;
    if (excess == size) return RealReadJson(text, size, flags, allocator, error);
    if (error) *error = {BAD_STRUCTURE, "it nests deeper than the 1000 levels that a server allows", excess};
    return nullptr;
}
