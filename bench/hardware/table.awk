# Turns Google Benchmark's CSV files into one Markdown table. The first file gives the rows, with
# their times and kernels. Each other file is a column: its median time over the first's.
BEGIN {
  FS = ","
  microseconds["ns"] = 1e-3
  microseconds["us"] = 1
  microseconds["ms"] = 1e3
}

{ gsub(/"/, "") }

# The fields are the name, the iterations, two times, their unit, two rates, the label, and any error.
sub(/(\/manual_time|\/real_time)?_median$/, "", $1) || $9 == "true" {
  if (FILENAME == ARGV[1] && !($1 in label)) {
    rows[++count] = $1
    label[$1] = $9 == "true" ? "FAILED: " $10 : $8
  }
  time[FILENAME, $1] = $3 * microseconds[$5]
}

END {
  for (i = 1; i < ARGC; ++i) {
    name = ARGV[i]
    sub(/\.csv$/, "", name)
    head = head " | " name (i == 1 ? ", µs" : " over it")
    rule = rule " | --:"
  }
  print "| case | kernel" head " |\n| --- | ---" rule " |"
  for (row = 1; row <= count; ++row) {
    own = time[ARGV[1], rows[row]]
    printf "| %s | %s | %.1f", rows[row], label[rows[row]], own
    for (i = 2; i < ARGC; ++i) {
      other = time[ARGV[i], rows[row]]
      printf " | %s", (own > 0 && other > 0 ? sprintf("%.2f", other / own) : "")
    }
    print " |"
    failed = failed || own == 0
  }
  exit failed || count == 0
}
