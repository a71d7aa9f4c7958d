library: keras
packages: [keras, tf_keras]
distributions: '(tf_)?keras(_nightly)?'
variables: 'KERAS_\w+'
tracker: {repository: keras-team/keras, priority: 90, frames: '/keras/(src/)?(trainers/data_adapters|utils/data_utils)'}
roles:
  framework: [{frames: '/(tf_)?keras/[^:\n]*\.py:'}]
  futile-timeout:
    - {at: '/(tf_)?keras/([^:\n]*/)?(py_dataset_adapter|data_utils)\.py:(get|_wait_queue|_run)$', wait: [lock]}
