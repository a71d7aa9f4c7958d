"""A small PyTorch model in training, alone or as one rank of several. With DEVICE=cpu it needs no card."""

import os
import time

import torch
from devices import ON_CPU, TOO_MANY, torch_device

WIDTH = 256
STEP_SECONDS = 0.02


class Training:
    def __init__(self, distributed=False):
        self.device = torch_device(torch)
        self.layers = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh()).to(self.device)
        self.model, self.rank = self.layers, int(os.environ.get("RANK", "0"))
        if distributed:
            torch.distributed.init_process_group("gloo" if ON_CPU else "nccl")
            self.model = torch.nn.parallel.DistributedDataParallel(self.layers)
        self.optimizer = torch.optim.SGD(self.layers.parameters(), lr=0.01)

    def step(self, batch=None):
        inputs = torch.rand(32, WIDTH) if batch is None else batch
        self.optimizer.zero_grad()
        loss = self.model(inputs.to(self.device)).abs().mean()
        loss.backward()
        self.optimizer.step()
        time.sleep(STEP_SECONDS)
        return loss.item()

    def run_out_of_memory(self):
        return torch.empty(TOO_MANY, device=self.device)

    def evaluate(self, seconds):
        """Keep the device at work, and wait for it only now and then."""
        side = 128 if ON_CPU else 4096
        matrix, deadline = torch.rand(side, side, device=self.device), time.monotonic() + seconds
        while time.monotonic() < deadline:
            for _ in range(200):
                matrix = torch.sin(matrix @ matrix)
            matrix[0, 0].item()


def loader_of(dataset):
    return torch.utils.data.DataLoader(dataset, batch_size=32, num_workers=2, pin_memory=not ON_CPU)
