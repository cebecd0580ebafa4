- id: wheelproof-lock
  name: wheelproof lock --check
  description: Fail if a lock is stale. With a warm cache it makes no request.
  entry: wheelproof lock --check --quiet
  language: python
  pass_filenames: false
  files: (\.in|(requirements|constraints|lock)[^/]*\.txt|(requirements|wheel_test)/.*\.(txt|py)|(pyproject|uv|pylock[^/]*)\.toml|(uv|poetry|pdm)\.lock|setup\.(py|cfg))$

- id: wheelproof-verify
  name: wheelproof verify
  description: Check the locks against the index.
  entry: wheelproof verify --quiet
  language: python
  pass_filenames: false
  files: (\.in|(requirements|constraints|lock)[^/]*\.txt|(requirements|wheel_test)/.*\.(txt|py)|(pyproject|uv|pylock[^/]*)\.toml|(uv|poetry|pdm)\.lock|setup\.(py|cfg))$
