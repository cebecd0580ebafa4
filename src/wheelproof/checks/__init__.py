"""One file for each thing that is checked. `table.py` lists them."""
