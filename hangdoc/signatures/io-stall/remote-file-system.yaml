format: 1
id: remote-file-system
family: io-stall
priority: 55
summary: '{caller} waits for TensorFlow to reach a remote file system such as gs://, which fails or does not answer.'
remedy: >-
  Check the network, the proxy and the credentials from this machine, with the same path and tf.io.gfile.exists. Otherwise
  copy the files to a local disk.
threads:
  - {name: request, frames: '::(CurlHttpRequest::Send|RetryingUtils::CallWithRetries)\('}
  - {name: caller, awaited: true, role: framework}
blame: [caller]
example:
  threads:
    - {wait: poll, timed: true, channel: socket, frames: ['lib.so!tsl::CurlHttpRequest::Send()', 'tensorflow/python/lib/io/file_io.py:stat', './train.py:14:main']}
