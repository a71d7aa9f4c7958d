"""The program that talks to NVML, apart from hangdoc because a call into the driver may never return.

It answers each line of its input, a time in microseconds since 1970, with one line of JSON on what happened since.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import pynvml

# The binding raises SUCCESS where the driver needs no buffer, having nothing to put in one.
NO_SAMPLES = (pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_SUCCESS)
THROTTLES = {
    "heat": pynvml.nvmlClocksThrottleReasonSwThermalSlowdown | pynvml.nvmlClocksThrottleReasonHwThermalSlowdown,
    "power": pynvml.nvmlClocksThrottleReasonSwPowerCap | pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
    "hardware": pynvml.nvmlClocksThrottleReasonHwSlowdown,
}
"""The other reasons for a low clock are an idle card and its owner's settings."""


def ask(call: Callable[..., Any], *arguments: object) -> Any:
    """None for a figure that this card or driver does not give."""
    try:
        return call(*arguments)
    except (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError):
        return None


def watts(call: Callable[..., Any], card: object) -> int | None:
    milliwatts = ask(call, card)
    return None if milliwatts is None else round(milliwatts / 1000)


def active_processes(card: object, since: int) -> list[int] | None:
    try:
        samples = pynvml.nvmlDeviceGetProcessUtilization(card, since)
    except pynvml.NVMLError as error:
        return [] if error.value in NO_SAMPLES else None
    return [s.pid for s in samples if s.pid and (s.smUtil or s.memUtil or s.encUtil or s.decUtil)]


def throttle(card: object) -> dict[str, object] | None:
    reasons = ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, card) or 0
    cause = next((cause for cause, bits in THROTTLES.items() if reasons & bits), None)
    if not cause:
        return None
    now = ask(pynvml.nvmlDeviceGetClockInfo, card, pynvml.NVML_CLOCK_SM)
    top = ask(pynvml.nvmlDeviceGetMaxClockInfo, card, pynvml.NVML_CLOCK_SM)
    return {"cause": cause, "megahertz": now, "top_megahertz": top} if now and top else None


def read_card(index: int, since: int) -> dict[str, object]:
    card = ask(pynvml.nvmlDeviceGetHandleByIndex, index)
    if card is None:
        return {}
    memory, rates = ask(pynvml.nvmlDeviceGetMemoryInfo, card), ask(pynvml.nvmlDeviceGetUtilizationRates, card)
    # The rates cover the last second at most; the samples reach further back.
    _, history = ask(pynvml.nvmlDeviceGetSamples, card, pynvml.NVML_GPU_UTILIZATION_SAMPLES, since) or (0, [])
    compute = ask(pynvml.nvmlDeviceGetComputeRunningProcesses_v3, card)
    if compute is None:
        compute = ask(pynvml.nvmlDeviceGetComputeRunningProcesses_v2, card)
    graphics = ask(pynvml.nvmlDeviceGetGraphicsRunningProcesses, card) or []
    clients = ask(pynvml.nvmlDeviceGetMPSComputeRunningProcesses, card) or []
    partitioned = (ask(pynvml.nvmlDeviceGetMigMode, card) or [0])[0] == pynvml.NVML_DEVICE_MIG_ENABLE
    pci = ask(pynvml.nvmlDeviceGetPciInfo, card)
    return {
        "name": ask(pynvml.nvmlDeviceGetName, card) or "",
        "address": f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}" if pci else "",
        "used": memory.used if memory else 0,
        "total": memory.total if memory else 0,
        "utilisation": rates.gpu if rates and not partitioned else None,
        "watts": watts(pynvml.nvmlDeviceGetPowerUsage, card),
        "limit_watts": watts(pynvml.nvmlDeviceGetEnforcedPowerLimit, card),
        "throttle": throttle(card),
        "was_used": bool(rates and rates.memory) or any(sample.sampleValue.uiVal for sample in history),
        "memory": None if compute is None else {p.pid: p.usedGpuMemory for p in (*graphics, *compute, *clients)},
        # Under MPS, the server is credited with its clients' work.
        "active": None if partitioned or clients else active_processes(card, since),
    }


def main() -> None:
    try:
        pynvml.nvmlInit()
        driver = ask(pynvml.nvmlSystemGetDriverVersion) or ""
        for line in sys.stdin:
            cards = [read_card(index, int(line)) for index in range(pynvml.nvmlDeviceGetCount())]
            print(json.dumps({"driver": driver, "cards": cards}), flush=True)
    except pynvml.NVMLError as error:
        print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    main()
