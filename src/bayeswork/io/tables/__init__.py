"""Reading and writing tables of cases."""
