// The benchmark's command line.
#pragma once

#include <climits>
#include <cstdio>
#include <cstring>
#include <optional>
#include <vector>

constexpr char USAGE[] =
    "usage: mpirun -n RANKS bench [--steps N] [--repetitions N] [--unaligned] KxBYTES...\n"
    "  RANKS is at least 2. KxBYTES is up to 32767 messages each way, such as 2x1KiB, 3x1001, 2x4MiB.\n";

// The least tag bound that MPI guarantees; each message has its own tag.
constexpr int MAX_MESSAGES = 32767;

struct Shape {
  const char *name;
  int messages;
  int bytes;

  size_t total_bytes() const { return size_t(messages) * bytes; }
};

struct Options {
  std::vector<Shape> shapes;
  int steps = 300;
  int repetitions = 5;
  bool unaligned = false;
};

inline std::optional<Shape> parse_shape(const char *text) {
  long messages = 0, count = 0;
  int end = 0;
  if (sscanf(text, "%9ldx%10ld%n", &messages, &count, &end) != 2) return {};
  const char *unit = text + end;
  long scale = !*unit ? 1 : !strcmp(unit, "KiB") ? 1 << 10 : !strcmp(unit, "MiB") ? 1 << 20 : 0;
  if (messages < 1 || messages > MAX_MESSAGES || count < 0 || !scale || count * scale > INT_MAX) return {};
  return Shape{text, int(messages), int(count * scale)};
}

inline bool parse_positive(const char *text, int &value) {
  int end = 0;
  return text && sscanf(text, "%9d%n", &value, &end) == 1 && !text[end] && value > 0;
}

inline std::optional<Options> parse_options(char **argv) {
  Options options;
  while (const char *argument = *++argv) {
    if (!strcmp(argument, "--steps")) {
      if (!parse_positive(*++argv, options.steps)) return {};
    } else if (!strcmp(argument, "--repetitions")) {
      if (!parse_positive(*++argv, options.repetitions)) return {};
    } else if (!strcmp(argument, "--unaligned")) {
      options.unaligned = true;
    } else if (auto shape = parse_shape(argument)) {
      options.shapes.push_back(*shape);
    } else {
      return {};
    }
  }
  if (options.shapes.empty()) return {};
  return options;
}
