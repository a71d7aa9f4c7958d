"""A loop has no timer, and its tasks wait for ever. A thread has it find them with all_tasks and cancel them."""

import asyncio
import threading

import stage


def cancel_everything():
    for task in asyncio.all_tasks():
        task.cancel()


async def listen_for_votes():
    loop = asyncio.get_running_loop()
    threading.Timer(stage.QUIET_SECONDS, loop.call_soon_threadsafe, (cancel_everything,)).start()
    votes = asyncio.Queue()
    stage.quiet()
    await asyncio.gather(votes.get(), votes.get())


try:
    asyncio.run(listen_for_votes())
except asyncio.CancelledError:
    print("Voting is closed.")
