"""Reading a number or a name as it is typeset, and rewriting it."""
