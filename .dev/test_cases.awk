# ctest counts programs. This counts the GoogleTest cases in its log, and says why any were skipped.

/^[0-9]+\/[0-9]+ Test: /        { program = $3 }
/^\[==========\] .* ran\./      { ran[program] += $2; programs[++count] = program }
/^\[  PASSED  \] [0-9]+ tests?/ { passed[program] += $4 }
/^\[  SKIPPED \] [0-9]+ tests?/ { skipped[program] += $4 }
previous ~ /: Skipped$/         { reasons[$0]++ }
                                { previous = $0 }

END {
  if (count == 0) exit
  print "\nTest cases:"
  for (i = 1; i <= count; i++) {
    name = programs[i]
    failed = ran[name] - passed[name] - skipped[name]
    printf "  %-20s %5d passed, %d failed, %d skipped\n", name, passed[name], failed, skipped[name]
  }
  for (reason in reasons) printf "  %d skipped: %s\n", reasons[reason], reason
}
