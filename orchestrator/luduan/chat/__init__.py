"""`luduan chat`: questions as a conversation that is stored, and can be resumed."""
