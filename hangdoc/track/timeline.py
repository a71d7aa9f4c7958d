"""The present moment of a tracked job, as its latest observation gave it."""


class Timeline:
    def __init__(self) -> None:
        self.now = 0.0

    def age(self, moment: float | None) -> float | None:
        """Return how many seconds ago a moment was. An unknown moment has an unknown age."""
        return None if moment is None else round(self.now - moment, 3)
