# Turns lines of "SHARING without|with FIGURE... VALUE" into tables of medians over the launches.
# What a failed run lacks is left out.

# Keeps each figure's values sorted.
{
  figure = $1 SUBSEP $2 SUBSEP ($3 == "step_us" ? $4 : $3)
  for (i = ++count[figure]; i > 1 && value[figure, i - 1] > $NF + 0; i--) value[figure, i] = value[figure, i - 1]
  value[figure, i] = $NF + 0
  if ($2 != "with" || count[figure] > 1) next
  if ($3 == "step_us") rows[++row_count] = $1 SUBSEP $4
  if ($3 == "device_mib") modes[++mode_count] = $1
}

function median(sharing, side, name, n) {
  n = count[sharing, side, name]
  return (value[sharing, side, name, int((n + 1) / 2)] + value[sharing, side, name, int(n / 2) + 1]) / 2
}

function with_range(sharing, side, name) {
  return sprintf("%.2f (%.2f-%.2f)", median(sharing, side, name), value[sharing, side, name, 1],
    value[sharing, side, name, count[sharing, side, name]])
}

function added(sharing, name) { return median(sharing, "with", name) - median(sharing, "without", name) }

END {
  if (!row_count) exit
  print "| Sharing | Step | Without (us) | With Onstream (us) | Speed-up |"
  print "|---|---|--:|--:|--:|"
  for (i = 1; i <= row_count; i++) {
    split(rows[i], row, SUBSEP)
    printf "| %s | %s | %s | %s | %.2fx |\n", row[1], row[2], with_range(row[1], "without", row[2]),
      with_range(row[1], "with", row[2]), median(row[1], "without", row[2]) / median(row[1], "with", row[2])
  }

  if (!mode_count) exit
  print "\n| Sharing | Start-up without (ms) | Added | Device memory per rank without (MiB) | Added |"
  print "|---|--:|--:|--:|--:|"
  for (i = 1; i <= mode_count; i++) {
    printf "| %s | %d | %+d | %.1f | %+.1f |\n", modes[i], median(modes[i], "without", "startup_ms"),
      added(modes[i], "startup_ms"), median(modes[i], "without", "device_mib"), added(modes[i], "device_mib")
  }
}
