"""Train with a real framework. Once the file `slow` exists, the loader or the callback takes far longer.

python training.py keras|tf_data|lightning|hugging_face|ddp loader|callback
"""

import os
import sys
import time

import numpy as np

FRAMEWORK, PART = sys.argv[1:]
ROWS = 100_000


def seconds_for(part):
    is_slow = part == PART and os.environ.get("RANK", "1") == "1" and os.path.exists("slow")
    return 0.8 if is_slow else 0.03


def read_row():
    time.sleep(seconds_for("loader"))  # loader
    return np.ones(4, "float32"), np.ones(1, "float32")


def log_metrics():
    time.sleep(seconds_for("callback"))  # callback
    with open("steps", "a") as file:
        file.write(".")


def with_keras():
    import keras
    import tensorflow as tf

    class Rows(keras.utils.PyDataset):
        def __len__(self):
            return ROWS

        def __getitem__(self, index):
            return tuple(each[None] for each in read_row())

    def rows():
        while True:
            yield read_row()

    shapes = (tf.TensorSpec([4]), tf.TensorSpec([1]))
    data = Rows() if FRAMEWORK == "keras" else tf.data.Dataset.from_generator(rows, output_signature=shapes).batch(1)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(
        data, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: log_metrics())]
    )


class TorchRows:
    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return dict(zip(("x", "labels"), read_row(), strict=True))


def with_lightning():
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch):
            return self.layer(batch["x"]).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 1e-6)

    class Logs(lightning.Callback):
        def on_train_batch_end(self, *_):
            log_metrics()

    trainer = lightning.Trainer(max_epochs=1, callbacks=[Logs()], logger=False, enable_checkpointing=False)
    trainer.fit(Model(), torch.utils.data.DataLoader(TorchRows(), num_workers=1))


def with_hugging_face():
    import torch
    import transformers

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": (super().forward(x) - labels).square().mean()}

    class Logs(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            log_metrics()

    arguments = transformers.TrainingArguments(
        "out", per_device_train_batch_size=1, dataloader_num_workers=1, save_strategy="no", report_to=[], use_cpu=True
    )
    transformers.Trainer(Model(4, 1), arguments, train_dataset=TorchRows(), callbacks=[Logs()]).train()


def with_ddp():
    import torch

    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    for batch in torch.utils.data.DataLoader(TorchRows(), num_workers=1):
        model(batch["x"]).sum().backward()
        log_metrics()


if __name__ == "__main__":
    {"lightning": with_lightning, "hugging_face": with_hugging_face, "ddp": with_ddp}.get(FRAMEWORK, with_keras)()
