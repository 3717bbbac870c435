"""What a value is for: the kinds of value, and the labels that programs give them."""
