/* Hashing bytes that lie in several places. */
#pragma once

#include "base/hash.h"

uint64_t ny_hash_parts(const ny_slice *parts, size_t part_count); /* As ny_hash of them joined. */
