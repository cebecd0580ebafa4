  # As users get it: the newest and the lowest dependencies, your tests, and what twine would check.
  prove:
    runs-on: ubuntu-latest
    steps:
      # include checkout-step.yml
      # include install-steps.yml
      - run: wheelproof prove --no-publish --fetch-python

