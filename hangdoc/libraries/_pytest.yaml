library: _pytest
runs_tests: true
roles:
  test: [{frames: '/_pytest/runner\.py:from_call$'}]
