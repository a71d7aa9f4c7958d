"""The ways in which a job comes to be watched, or saved material to be read. One module or folder a command."""
