"""One of two replicas enters an all-reduce that the other never will, but the collective was given a timeout."""

import stage
import tensorflow as tf

(processor,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(processor, [tf.config.LogicalDeviceConfiguration()] * 2)
try:
    with tf.device("CPU:0"):
        gradient = tf.ones([4])
        stage.quiet()
        tf.raw_ops.CollectiveReduceV2(
            input=gradient,
            group_size=2,
            group_key=1,
            instance_key=1,
            ordering_token=[],
            merge_op="Add",
            final_op="Id",
            timeout_seconds=stage.QUIET_SECONDS,
        )
except tf.errors.DeadlineExceededError:
    print("Training goes on with one replica.")
