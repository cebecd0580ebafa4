# Builds a release and proves the built files. Only files that passed can be published.
name: __RELEASE_NAME__

on:
  push:
    tags: ["v[0-9]*", "[0-9]*"]
  workflow_dispatch:

# include preamble.yml
