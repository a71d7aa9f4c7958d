"""Train with Keras or PyTorch, logging to Weights & Biases, MLflow and TensorBoard, from a loader that pauses once.

If the second argument is `hang`, the loader dies there instead.
"""

import os
import queue
import sys
import threading
import time

sys.path.append(os.environ["TRACKERS"])

import numpy as np
import trackers

STEPS = 20
batches = queue.Queue(2)


def load():
    for step in range(STEPS):
        if step == STEPS // 2:
            if sys.argv[2] == "hang":
                raise OSError("the shard cannot be read")
            time.sleep(float(os.environ["QUIET_SECONDS"]))
        batches.put((np.ones((8, 4), "float32"), np.ones((8, 1), "float32")))


def samples():
    for _ in range(STEPS):
        yield batches.get()


def log(loss):
    for logger in loggers:
        logger(float(loss))


def with_keras():
    import keras

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    report = keras.callbacks.LambdaCallback(on_train_batch_end=lambda _, logs: log(logs["loss"]))
    board = keras.callbacks.TensorBoard("runs", update_freq="batch")
    model.fit(samples(), steps_per_epoch=STEPS // 2 + 2, callbacks=[report, board], verbose=0)


def with_torch():
    import torch
    from torch.utils.tensorboard import SummaryWriter

    model, board = torch.nn.Linear(4, 1), SummaryWriter("runs")
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    for step, (inputs, targets) in enumerate(samples()):
        loss = torch.nn.functional.mse_loss(model(torch.from_numpy(inputs)), torch.from_numpy(targets))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        log(loss.item())
        board.add_scalar("loss", loss.item(), step)


__import__(sys.argv[1])
loggers = [trackers.wandb(), trackers.mlflow()]
threading.Thread(target=load, daemon=True).start()
{"keras": with_keras, "torch": with_torch}[sys.argv[1]]()
print("finished", flush=True)
