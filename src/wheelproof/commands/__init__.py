"""One file for each command. They connect the layers below, and record what happened."""
