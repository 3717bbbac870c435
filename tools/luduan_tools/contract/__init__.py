"""What every tool takes and gives, and how one is invoked."""
