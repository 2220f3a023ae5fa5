"""The grammar of questions such as `P(Rain=yes | Late=yes)`."""
