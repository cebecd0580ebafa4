permissions:
  contents: read

env:
  # What pip installs to get wheelproof. Pin it to a commit or a released version.
  WHEELPROOF_SOURCE: __SOURCE__

defaults:
  run:
    shell: bash
    working-directory: __FOLDER__
