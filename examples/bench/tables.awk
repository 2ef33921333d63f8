# Turns lines of "SHARING without|with FIGURE..." into tables. What a failed run lacks is left out.

$3 == "step_us" {
  step[$1, $2, $4] = $5
  if ($2 == "with") rows[++row_count] = $1 SUBSEP $4
}

$3 == "startup_ms" && (!(($1, $2) in startup) || $4 < startup[$1, $2]) { startup[$1, $2] = $4 }

$3 == "device_mib" {
  memory[$1, $2] = $4
  if ($2 == "with") modes[++mode_count] = $1
}

END {
  if (!row_count) exit
  print "| Sharing | Messages per step | Without (us) | With Onstream (us) | Speed-up |"
  print "|---|---|--:|--:|--:|"
  for (i = 1; i <= row_count; i++) {
    split(rows[i], row, SUBSEP)
    before = step[row[1], "without", row[2]]
    after = step[row[1], "with", row[2]]
    printf "| %s | %s | %.1f | %.1f | %.2fx |\n", row[1], row[2], before, after, before / after
  }

  print "\n| Sharing | Start-up without (ms) | Added | Device memory per rank without (MiB) | Added |"
  print "|---|--:|--:|--:|--:|"
  for (i = 1; i <= mode_count; i++) {
    mode = modes[i]
    printf "| %s | %d | %+d | %.1f | %+.1f |\n", mode,
      startup[mode, "without"], startup[mode, "with"] - startup[mode, "without"],
      memory[mode, "without"], memory[mode, "with"] - memory[mode, "without"]
  }
}
