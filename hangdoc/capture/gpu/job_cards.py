"""Tell a job's cards from the others of its machine.

Its open files do not show that, since the driver may open every card that the process can see.
"""

from collections.abc import Collection, Sequence

from hangdoc.capture.gpu.nvml import CardUsers


class JobCards:
    """It remembers earlier samples, because a card that has failed can no longer be asked who uses it."""

    def __init__(self) -> None:
        self.used: set[int] = set()
        """The indexes of the cards on which the job has been seen."""
        self._own: set[str] = set()
        self._listed: set[str] = set()
        """The cards whose processes were listed, at a time when the job's could be found in the lists."""
        self._visible: set[str] = set()
        """The cards that NVML shows, if it could read them all. In a container these are the container's."""

    def note(self, cards: Sequence[CardUsers], pids: Collection[int]) -> None:
        """Take in a sample. `pids` are the job's processes."""
        used = {index for index, card in enumerate(cards) if card.held and card.held.keys() & pids}
        self.used |= used
        self._own.update(cards[index].address for index in used)
        if used:  # Otherwise NVML may number the processes as another PID namespace does.
            self._listed.update(card.address for card in cards if card.held is not None)
        if all(card.address for card in cards):
            self._visible.update(card.address for card in cards)

    def may_include(self, address: str) -> bool:
        """Return whether the card at this PCI address is the job's, or at least is not known to be another's."""
        address = address.lower().partition(".")[0]
        if address in self._own:
            return True
        return address not in self._listed and (address in self._visible or not self._visible)
