// The payload that host and device code both write and check.
#pragma once

// The seed of untouched memory. Its bytes are all alike, so any slice of it can be checked.
#define BLANK 0u
#define PATTERN(seed, index) \
  ((unsigned char)((seed) == BLANK ? 0xee : (((unsigned)(index) ^ (seed) * 0x9e3779b9u) * 2654435761u) >> 24))

// A wrong byte that a kernel found. It stays on the device until the case ends, so checking reveals no work.
struct mismatch {
  unsigned line, seed;
  unsigned long long size, index;
};

// Hides an address in the middle of a kernel parameter.
struct target {
  unsigned seed;
  unsigned char *bytes;
  unsigned long long size;
};
