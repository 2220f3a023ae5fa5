"""Network files: TOML, BIF, Hugin NET, XDSL and XMLBIF."""
