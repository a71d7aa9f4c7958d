format: 1
id: not-finite
family: spin-wait
priority: 60
certainty: suspected
summary: >-
  {spinner} goes round the same few states inside a numerical routine, as those do when their input is not finite.
remedy: >-
  Check the input for infinities and NaN before the call, with numpy.isfinite(x).all(), and find where they come from.
threads:
  - name: spinner
    spinning: true
    frames: '/(numpy/linalg|scipy)/[^:\n]*\.py:|^(_umath_linalg|_?flapack|liblapack|lib(scipy_)?openblas)[^!\n]*!'
    not_frames: '!_*(GI_+)?sched_yield'
blame: [spinner]
example:
  threads:
    - {spinning: true, frames: ['libopenblas.so.0!dbdsqr_', 'numpy/linalg/_linalg.py:svd', './train.py:14:main']}
