"""The throws of files, on their way to a worker: what it has had already, and the rest."""
