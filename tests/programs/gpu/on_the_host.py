"""PyTorch jobs that hang, or only wait, while their card has nothing to do: on_the_host.py CASE."""

import multiprocessing
import os
import queue
import signal
import sys
import threading
import time

import driver_api
import torch
from devices import ON_CPU, QUIET_SECONDS
from training import WIDTH, Training, loader_of


def hang_oom_exit_beside_nccl():
    training, ready = Training(distributed=True), queue.Queue(4)

    def read_ahead():
        for batch in loader_of(torch.rand(10_000, WIDTH)):
            ready.put(batch)

    threading.Thread(target=read_ahead).start()
    for _ in range(10):
        training.step(ready.get())
    training.run_out_of_memory()


def hang_oom_in_feeder():
    training, ready = Training(), queue.Queue(4)

    def read_ahead():
        for _ in range(30):
            ready.put(torch.rand(32, WIDTH).to(training.device, non_blocking=True))
        training.run_out_of_memory()

    threading.Thread(target=read_ahead, daemon=True).start()
    for batch in iter(ready.get, None):
        training.step(batch)


def hang_keras_oom_exit():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    side, ready = 5000, queue.Queue(1)

    def read_ahead():
        while True:
            ready.put((torch.zeros(1, side, side, 3).numpy(), torch.zeros(1).numpy()))

    torch.cuda.set_per_process_memory_fraction(0.1)
    network = keras.applications.ResNet50(weights=None, input_shape=(side, side, 3), classes=2)
    network.compile("sgd", "sparse_categorical_crossentropy")
    threading.Thread(target=read_ahead).start()
    network.fit((batch for batch in iter(ready.get, None)), steps_per_epoch=5, shuffle=False)


def hang_hook_needs_lock():
    """The backward pass of a card's tensors runs in another thread, for which the lock is not re-entrant."""
    training, statistics_lock = Training(), threading.RLock()

    def note_gradient(_):
        with statistics_lock:
            pass

    training.layers[0].bias.register_hook(note_gradient)
    training.step()
    with statistics_lock:
        training.step()


def hang_loader_worker():
    class Rows(torch.utils.data.Dataset):
        def __len__(self):
            return 10_000

        def __getitem__(self, index):
            return queue.Queue().get() if index == 1000 else torch.rand(WIDTH)

    training = Training()
    for batch in loader_of(Rows()):
        training.step(batch)


def hang_after_compile():
    training = Training()
    training.model = torch.compile(training.layers)
    for _ in range(10):
        training.step()
    queue.Queue().get()


def hang_callback_needs_lock():
    results_lock = threading.Lock()

    def store_result():
        with results_lock:
            pass

    with results_lock:
        driver_api.call_back(store_result)
        torch.cuda.synchronize()


def hang_stream_awaits_value():
    never_set = torch.zeros(1, dtype=torch.int32, device="cuda")
    driver_api.wait_for_value(never_set, 1)
    torch.cuda.synchronize()


def hang_lightning_hook():
    import lightning

    class Regression(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.line = torch.nn.Linear(WIDTH, 1)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

        def training_step(self, batch):
            return self.line(batch).abs().mean()

        def on_train_epoch_end(self):
            queue.Queue().get()

    trainer = lightning.Trainer(accelerator="cpu" if ON_CPU else "gpu", devices=1, max_epochs=3)
    trainer.fit(Regression(), loader_of(torch.rand(2000, WIDTH)))


def serve_parent(has_card):
    Training().step()
    has_card.set()
    queue.Queue().get()


def hang_orphan_keeps_card():
    context = multiprocessing.get_context("spawn")
    has_card = context.Event()
    context.Process(target=serve_parent, args=[has_card]).start()
    has_card.wait()
    os.kill(os.getpid(), signal.SIGKILL)


def ok_sleeps():
    Training().step()
    time.sleep(QUIET_SECONDS)


def ok_waits_for_timer():
    Training().step()
    rung = threading.Event()
    threading.Timer(QUIET_SECONDS, rung.set).start()
    rung.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
