"""Read the errors that NVIDIA's driver has logged of a job's cards while it ran."""

from msgspec.structs import replace

from hangdoc.capture.gpu.job_cards import JobCards
from hangdoc.linux import kernel_log, procfs
from hangdoc.model.look import DriverLog
from hangdoc.parse.hangs.log import HangLog


def driver_log(root: procfs.Identity, cards: JobCards) -> DriverLog:
    job_age = procfs.age(root.started)
    log = HangLog()
    for age, text in kernel_log.gpu_errors():
        if age <= job_age:
            log.feed(text + b"\n", age)
    return DriverLog(tuple(replace(line, age=age) for line, age in log.lines() if cards.may_include(line.group)))
