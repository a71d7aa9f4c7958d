"""Read a live job, and return what was read as data. `observer.Observer` is the way in."""
