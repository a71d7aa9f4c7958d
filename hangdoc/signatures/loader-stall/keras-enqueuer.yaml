format: 1
id: keras-enqueuer
family: loader-stall
priority: 60
symptom: true
summary: Keras waits for a batch from its loader's workers, and none comes.
remedy: >-
  Run once with workers=1 and use_multiprocessing=False to see the problem in the main process. Do not use TensorFlow
  inside forked workers.
links:
  - https://github.com/keras-team/keras/issues/12840
  - https://github.com/keras-team/keras/issues/11461
threads:
  - {name: trainer, frames: '/(py_dataset_adapter|data_utils)\.py:get$'}
  - {name: worker, optional: true, users_code: true, frames: '/(py_dataset_adapter|data_utils)\.py:(get_index|next_sample)$'}
same_process: false
blame: [worker, trainer]
example:
  threads:
    - {wait: lock, frames: ['multiprocessing/pool.py:get', 'keras/utils/data_utils.py:get', './train.py:17:main']}
