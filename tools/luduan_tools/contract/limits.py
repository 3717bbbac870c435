"""Default limits, each set above what analysts really bring."""

MAX_SIZE = 2 << 30  # one input file
MAX_DEPTH = 12  # containers within containers
MAX_MEMBERS = 200_000  # members of one input, at every depth
MAX_MEMBER_SIZE = 512 << 20
MAX_EXPANDED = 4 << 30  # bytes in the members of one input, at every depth
MAX_FINDINGS = 250_000  # findings of one action
