"""What the C runtime, Windows, POSIX and JNI do when a program calls them."""
