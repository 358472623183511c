# Turns Google Benchmark's JSON files into one Markdown table. The first file gives the rows, with
# their times and kernels. Each other file is a column: its median time over the first's.
BEGIN {
  FS = "\": \"?"
  microseconds["ns"] = 1e-3
  microseconds["us"] = 1
  microseconds["ms"] = 1e3
}

# A result has each of its fields on a line, and ends with a line that has only a brace.
{ gsub(/^ *"|"?,?$/, "") }
NF == 2 { field[$1] = $2 }

/^ *}$/ {
  name = field["run_name"]
  sub(/\/(manual|real)_time$/, "", name)
  if (field["aggregate_name"] == "median" || field["error_message"] != "") {
    if (FILENAME == ARGV[1] && !(name in label)) {
      rows[++count] = name
      label[name] = field["error_message"] != "" ? "FAILED: " field["error_message"] : field["label"]
    }
    time[FILENAME, name] = field["real_time"] * microseconds[field["time_unit"]]
  }
  delete field
}

END {
  for (i = 1; i < ARGC; ++i) {
    name = ARGV[i]
    sub(/\.json$/, "", name)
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
