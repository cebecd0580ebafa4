"""The claims of a release, and the trials and readings that check them."""
