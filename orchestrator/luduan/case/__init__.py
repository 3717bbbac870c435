"""The case machine. It reads no clock, file or socket: events go in, instructions come out."""
