rule eicar_test_file {
  meta:
    description = "The EICAR anti-virus test file"
    author = "Luduan"
    severity = "high"
  strings:
    // In two parts, so that scanners leave this file alone.
    $start = "X5O!P%@AP[4\\PZX54(P^)7CC)7}$"
    $name = "EICAR-STANDARD-ANTIVIRUS-TEST-FILE"
  condition:
    $name in (@start..@start + 28)
}
