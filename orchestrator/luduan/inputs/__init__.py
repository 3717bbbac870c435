"""What the user brings: files, rules and lists."""
